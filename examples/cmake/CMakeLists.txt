# cmake -S . -B build -DCMAKE_C_COMPILER=enzympy-cc -DCMAKE_CXX_COMPILER=enzympy-c++
# cmake --build build && build/app/aim
cmake_minimum_required(VERSION 3.16)
project(transfer C CXX)

add_subdirectory(orbit)
add_subdirectory(app)
