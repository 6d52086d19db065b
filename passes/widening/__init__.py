"""Runs several iterations of a loop as the lanes of vectors, before it is differentiated.

    for i: e += f(x[a[i]])      =>      for i by 8: e[0:8] += f(<x[a[i]], ..., x[a[i + 7]]>)

LLVM seldom vectorises an adjoint, whose updates of shadows may collide. But the derivative of vector
code is vector code, and it updates looked-up elements one after the other. Each lane computes exactly
what its iteration did, and the old loop takes the iterations that are left.

1. `survey` says which accesses may overlap, and which results need not be exact.
2. `flatten` turns branches into conditions.
3. `schedule` finds what has to run lane after lane, and what to test before the loop.
4. `emit` writes the new loop, with `lanes` for its values and `memory` for its accesses.
5. `choice` keeps it if it is cheaper.
"""
