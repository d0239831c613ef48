proxyd_layer(ipc USES os LINKS Threads::Threads)
# proxyd_other_layout replaces this file at link time, so it must be a separate object.
set_property(SOURCE window.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
