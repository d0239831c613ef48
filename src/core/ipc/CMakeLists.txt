proxyd_layer(ipc USES os LINKS Threads::Threads)
# proxyd_other_layout has a stand-in for this file, which must therefore be an object of its own.
set_property(SOURCE window.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
