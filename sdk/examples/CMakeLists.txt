# Builds on its own against an installed yprof: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(yprof_examples LANGUAGES C)

if(NOT TARGET yprof::sdk)
  find_package(yprof REQUIRED)
  # Programs to profile. In yprof's own build, its tests make them.
  foreach(name catalog server slow_frame)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE yprof::sdk)
  endforeach()
endif()

foreach(name descriptors faults libdescriptors metrics)
  add_library(${name} MODULE ${name}.c)
  target_link_libraries(${name} PRIVATE yprof::sdk)
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)
endforeach()
target_link_libraries(descriptors PRIVATE yprof::support)
target_link_libraries(libdescriptors PRIVATE ${CMAKE_DL_LIBS})
