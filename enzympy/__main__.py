from enzympy.cli import main

main()
