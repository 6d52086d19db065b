# For projects that say find_package(Enzyme). With enzympy-cc as the compiler, the targets need no flags.
foreach(target ClangEnzymeFlags LLDEnzymeFlags)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE IMPORTED)
  endif()
endforeach()
