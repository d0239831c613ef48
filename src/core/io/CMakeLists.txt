proxyd_layer(io USES os LINKS PkgConfig::uring Threads::Threads)
# The simulation has a stand-in for this file, which must therefore be an object of its own.
set_property(SOURCE thread_pool.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
