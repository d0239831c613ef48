proxyd_layer(os USES base)
# The simulation has a stand-in for this file, which must therefore be an object of its own.
set_property(SOURCE random.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
