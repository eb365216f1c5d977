#pragma once
typedef unsigned VdpDevice;
typedef unsigned VdpOutputSurface;
typedef unsigned VdpVideoSurface;
typedef int VdpGetProcAddress(VdpDevice, unsigned, void**);
