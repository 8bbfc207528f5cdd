# The probe uses this, so it needs only the standard library.
collcast_library(models cost.cpp in_network.cpp machine.cpp names.cpp units.cpp)
