proxyd_layer(io USES os LINKS PkgConfig::uring Threads::Threads)
# The simulation replaces this file at link time, so it must be a separate object.
set_property(SOURCE thread_pool.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
