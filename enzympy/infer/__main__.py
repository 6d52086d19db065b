from enzympy.infer.cli import main

main()
