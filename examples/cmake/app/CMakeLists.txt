add_executable(aim aim.cpp)
target_compile_features(aim PRIVATE cxx_std_17)
target_link_libraries(aim PRIVATE orbit)
