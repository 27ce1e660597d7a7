# Adds the workbench's kernels to ggml-hip or ggml-cuda. They need C++20, optimisation, and none of ggml's fast math.
set(WB_FOLDER ${CMAKE_CURRENT_LIST_DIR})
set(WB_INCLUDES ${WB_FOLDER} ${WB_FOLDER}/kernels ${WB_FOLDER}/kernels/include)
if (CMAKE_CURRENT_SOURCE_DIR MATCHES "ggml-hip$")
    set(WB_BACK_END hip)
else()
    set(WB_BACK_END cuda)
endif()
file(GLOB WB_INSTANCES CONFIGURE_DEPENDS ${WB_FOLDER}/${WB_BACK_END}/*.cu)
set(WB_SOURCES ${WB_FOLDER}/choice.cu ${WB_FOLDER}/launch.cu ${WB_INSTANCES})

if (NOT WB_INSTANCES)
    message(STATUS "Workbench kernels: none were exported for ${WB_BACK_END}")
    return()
elseif (WB_BACK_END STREQUAL "hip")
    get_source_file_property(WB_LANGUAGE ../ggml-cuda/ggml-cuda.cu LANGUAGE)
    set_source_files_properties(${WB_SOURCES} PROPERTIES
        LANGUAGE ${WB_LANGUAGE}
        INCLUDE_DIRECTORIES "${WB_INCLUDES}"
        COMPILE_OPTIONS "-std=c++20;-O3;-fno-fast-math;-ffp-contract=fast-honor-pragmas;-w")
    target_sources(ggml-hip PRIVATE ${WB_SOURCES})
elseif (NOT "${CMAKE_CUDA_ARCHITECTURES}" MATCHES "90|all" AND
        NOT ("${CMAKE_CUDA_ARCHITECTURES}" STREQUAL "native" AND "${CMAKE_CUDA_ARCHITECTURES_NATIVE}" MATCHES "90"))
    message(STATUS "Workbench kernels: left out, since they are for Hopper and CMAKE_CUDA_ARCHITECTURES lacks 90")
    return()
elseif (WIN32 OR CMAKE_VERSION VERSION_LESS 3.25.2 OR NOT cuda_std_20 IN_LIST CMAKE_CUDA_COMPILE_FEATURES OR
        NOT cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES OR CUDAToolkit_VERSION VERSION_LESS 12.3)
    message(STATUS "Workbench kernels: left out, since they need Linux, CMake 3.25.2, CUDA 12.3 and C++20")
    return()
else()
    add_library(ggml-workbench OBJECT ${WB_SOURCES})
    set_target_properties(ggml-workbench PROPERTIES
        CUDA_ARCHITECTURES 90a-real CUDA_STANDARD 20 POSITION_INDEPENDENT_CODE ON)
    target_include_directories(ggml-workbench PRIVATE ${WB_INCLUDES} ${WB_FOLDER}/../../../include)
    target_compile_options(ggml-workbench PRIVATE -DWB_HOST_SM=900 --expt-relaxed-constexpr -w)
    target_sources(ggml-cuda PRIVATE $<TARGET_OBJECTS:ggml-workbench>)
    target_link_libraries(ggml-cuda PRIVATE ${CMAKE_DL_LIBS})
endif()

message(STATUS "Workbench kernels: included")
set_property(SOURCE ../ggml-cuda/workbench.cu APPEND PROPERTY COMPILE_DEFINITIONS GGML_WORKBENCH_KERNELS)
