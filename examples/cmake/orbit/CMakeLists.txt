add_library(orbit STATIC gravity.c leapfrog.c)
target_include_directories(orbit PUBLIC include)
target_link_libraries(orbit PUBLIC m)
