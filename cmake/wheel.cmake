# A wheel goes to machines that have neither fmt, nor toml++, nor this compiler's C++ runtime.

add_library(opsieve_toml INTERFACE)
target_include_directories(opsieve_toml SYSTEM INTERFACE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
set(text_libraries fmt::fmt-header-only opsieve_toml)

# A plug-in brings its own libstdc++, and must not bind to parts of this one. But an exception can
# cross from its kernel into the program only if both use one unwinder, so libgcc_s stays shared.
# glibc itself depends on that library.
add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL)
