# SPDX-License-Identifier: Apache-2.0
cmake_minimum_required(VERSION 3.18)
project(edgecervix_reference CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

set(ONNXRUNTIME_ROOT "$ENV{ONNXRUNTIME_ROOT}" CACHE PATH "The folder with ONNX Runtime's include/ and lib/")
find_path(ONNXRUNTIME_INCLUDE onnxruntime_cxx_api.h HINTS "${ONNXRUNTIME_ROOT}/include"
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS "${ONNXRUNTIME_ROOT}/lib")
if(NOT ONNXRUNTIME_INCLUDE OR NOT ONNXRUNTIME_LIBRARY)
  message(FATAL_ERROR "ONNX Runtime was not found. Name its folder with -DONNXRUNTIME_ROOT=DIR.")
endif()

find_package(OpenCV QUIET COMPONENTS core imgproc)
if(NOT OpenCV_FOUND)  # Debian's libopencv-imgproc-dev comes without CMake files
  find_path(OPENCV_INCLUDE opencv2/imgproc.hpp PATH_SUFFIXES opencv4 opencv5 REQUIRED)
  find_library(OPENCV_CORE opencv_core REQUIRED)
  find_library(OPENCV_IMGPROC opencv_imgproc REQUIRED)
  set(OpenCV_INCLUDE_DIRS ${OPENCV_INCLUDE})
  set(OpenCV_LIBS ${OPENCV_IMGPROC} ${OPENCV_CORE})
endif()

add_library(edgecervix outliner.cpp kit.cpp onnx.cpp)
target_include_directories(edgecervix PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(edgecervix SYSTEM PUBLIC ${OpenCV_INCLUDE_DIRS} PRIVATE ${ONNXRUNTIME_INCLUDE})
target_link_libraries(edgecervix PUBLIC ${OpenCV_LIBS} PRIVATE ${ONNXRUNTIME_LIBRARY})

add_executable(outline main.cpp)
target_link_libraries(outline edgecervix)
