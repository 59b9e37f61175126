# What is installed beside the binary, and the .deb and the tarball of it all. docs/install.md has the layout.
set(deploy ${PROJECT_SOURCE_DIR}/deploy)
set(doc share/doc/gpusleuth)

if(GPUSLEUTH_PORTABLE_ENV)
  # Bundled libraries need the shared C++ runtime, and a process should have only one.
  get_target_property(options gpusleuth LINK_OPTIONS)
  list(REMOVE_ITEM options -static-libstdc++ -static-libgcc)
  set_target_properties(gpusleuth PROPERTIES LINK_OPTIONS "${options}")
endif()

install(FILES ${deploy}/systemd/gpusleuth.service ${deploy}/systemd/gpusleuth-slurm.service
        DESTINATION lib/systemd/system)
install(FILES ${deploy}/systemd/gpusleuth.sysusers DESTINATION lib/sysusers.d RENAME gpusleuth.conf)
install(FILES ${deploy}/systemd/gpusleuth.env DESTINATION share/gpusleuth/systemd)
install(DIRECTORY ${deploy}/prometheus DESTINATION share/gpusleuth PATTERN tests EXCLUDE)
install(DIRECTORY ${deploy}/grafana/dashboards ${deploy}/grafana/provisioning DESTINATION share/gpusleuth/grafana)
install(PROGRAMS ${deploy}/slurm/prolog ${deploy}/slurm/epilog ${deploy}/slurm/health-check
        DESTINATION share/gpusleuth/slurm)
install(FILES README.md README.zh-CN.md LICENSE DESTINATION ${doc})
install(DIRECTORY docs DESTINATION ${doc})

install(CODE "set(BINARY \"$<TARGET_FILE:gpusleuth>\")
              set(SOURCE \"${PROJECT_SOURCE_DIR}\")
              set(PORTABLE_ENV \"${GPUSLEUTH_PORTABLE_ENV}\")
              set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")
              set(CMAKE_STRIP \"${CMAKE_STRIP}\")
              set(COMPILER_VERSION \"${CMAKE_CXX_COMPILER_VERSION}\")")
install(SCRIPT cmake/PackagingInstall.cmake)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gpusleuth maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU node agent and diagnosis tool for NVIDIA and AMD")
set(CPACK_PACKAGE_DESCRIPTION "Serves GPU and host metrics to Prometheus in place of dcgm-exporter, finds\n\
the broken layer of a node, and says why a job is slow.")
set(CPACK_PACKAGE_FILE_NAME gpusleuth-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/PackagingDeb.cmake)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/packaging/deb/)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
if(GPUSLEUTH_PORTABLE_ENV)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libc6 (>= 2.28)")
  # The machine that builds it need not have dpkg to ask.
  string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
  string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
