proxyd_layer(os USES base)
# The simulation replaces this file at link time, so it must be a separate object.
set_property(SOURCE random.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
