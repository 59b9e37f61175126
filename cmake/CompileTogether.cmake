# compile_together(TARGET FILES file... [APART subfolder...]): compiles the files as one translation unit. The files in
# each subfolder that APART names make a unit of their own, so that no unit takes much longer than half a minute.
#
# Most of a small file's compile time goes into headers and templates that its neighbours use too, so this halves the
# build. In return, the names that are local to a file must differ within its layer; scripts/lint checks that. With
# the option off each file is compiled alone, which makes the rebuild after a small edit quicker.
option(GPUSLEUTH_COMPILE_TOGETHER "Compile the files of each layer as one translation unit" ON)

function(compile_together target)
  cmake_parse_arguments(PARSE_ARGV 1 UNIT "" "" "FILES;APART")
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${GPUSLEUTH_COMPILE_TOGETHER} UNITY_BUILD_MODE GROUP
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  # Clang's static analyser looks into included source files only if the including file has this word in its name.
  set_source_files_properties(${UNIT_FILES} PROPERTIES UNITY_GROUP UnifiedSource)
  foreach(subfolder IN LISTS UNIT_APART)
    set(files ${UNIT_FILES})
    list(FILTER files INCLUDE REGEX "/${subfolder}/([^/]+/)?[^/]+$")
    set_source_files_properties(${files} PROPERTIES UNITY_GROUP UnifiedSource_${subfolder})
  endforeach()
endfunction()
