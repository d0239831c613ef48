proxyd_layer(os USES base)
# The simulation replaces these files at link time, so they must be separate objects.
set_property(SOURCE open_path.cpp random.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
