# Adds the workbench's kernels to ggml-hip or ggml-cuda. They need C++20, and none of ggml's fast math.
set(WB_FOLDER ${CMAKE_CURRENT_LIST_DIR})
set(WB_INCLUDES ${WB_FOLDER} ${WB_FOLDER}/kernels ${WB_FOLDER}/kernels/include)
set(WB_SOURCES ${WB_FOLDER}/choice.cu ${WB_FOLDER}/launch.cu)

if (CMAKE_CURRENT_SOURCE_DIR MATCHES "ggml-hip$")
    file(GLOB WB_INSTANCES ${WB_FOLDER}/hip/*.cu)
    if (NOT WB_INSTANCES)
        return()
    endif()
    get_source_file_property(WB_LANGUAGE ../ggml-cuda/ggml-cuda.cu LANGUAGE)
    set_source_files_properties(${WB_SOURCES} ${WB_INSTANCES} PROPERTIES
        LANGUAGE ${WB_LANGUAGE}
        INCLUDE_DIRECTORIES "${WB_INCLUDES}"
        COMPILE_OPTIONS "-std=c++20;-fno-fast-math;-ffp-contract=fast-honor-pragmas;-w")
    target_sources(ggml-hip PRIVATE ${WB_SOURCES} ${WB_INSTANCES})
else()
    # They are tuned for Hopper, and use its own instructions.
    file(GLOB WB_INSTANCES ${WB_FOLDER}/cuda/*.cu)
    if (NOT WB_INSTANCES OR NOT "${CMAKE_CUDA_ARCHITECTURES}" MATCHES "90|all" OR CUDAToolkit_VERSION VERSION_LESS 12.3)
        return()
    endif()
    add_library(ggml-workbench OBJECT ${WB_SOURCES} ${WB_INSTANCES})
    set_target_properties(ggml-workbench PROPERTIES
        CUDA_ARCHITECTURES 90a-real CUDA_STANDARD 20 POSITION_INDEPENDENT_CODE ON)
    target_include_directories(ggml-workbench PRIVATE ${WB_INCLUDES} ${WB_FOLDER}/../../../include)
    target_compile_options(ggml-workbench PRIVATE -DWB_HOST_SM=900 --expt-relaxed-constexpr -w)
    target_sources(ggml-cuda PRIVATE $<TARGET_OBJECTS:ggml-workbench>)
endif()

set_property(SOURCE ../ggml-cuda/workbench.cu APPEND PROPERTY COMPILE_DEFINITIONS GGML_WORKBENCH_KERNELS)
