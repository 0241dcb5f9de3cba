/* Zig is not given a DLL's list of exports. It exports everything, which is more than a DLL can, unless something is marked. */
__declspec(dllexport) int skep_one_export;
