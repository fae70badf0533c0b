cmake_minimum_required(VERSION 3.18)
project(rayloupe_example CXX)

find_package(Geant4 11.2 REQUIRED gdml)
find_path(ZEROMQ_INCLUDE_DIR zmq.h REQUIRED)
find_library(ZEROMQ_LIBRARY zmq REQUIRED)
if(NOT RAYLOUPE_INCLUDE_DIR)
  execute_process(COMMAND rayloupe geant4 --include-dir
                  OUTPUT_VARIABLE RAYLOUPE_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

add_executable(example example.cc)
target_compile_features(example PRIVATE cxx_std_17)
target_compile_definitions(example PRIVATE RAYLOUPE_WITH_ZEROMQ)
target_include_directories(example PRIVATE ${RAYLOUPE_INCLUDE_DIR} ${ZEROMQ_INCLUDE_DIR})
target_link_libraries(example PRIVATE ${Geant4_LIBRARIES} ${ZEROMQ_LIBRARY})
