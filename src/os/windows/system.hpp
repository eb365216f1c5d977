// How Windows spells paths, lists and variables. Inside the shim, text is UTF-8.
#pragma once

#include "support/string_list.hpp"

namespace cudashim::os {

constexpr char kFolderSeparators[] = "\\/";
constexpr char kListSeparators[] = ";\n";  // In what people type.
constexpr char kPythonPathSeparator[] = ";";
constexpr char kPythonProgramsFolder[] = "Scripts";  // Only in a virtual environment.

constexpr char kHomeVariable[] = "USERPROFILE";
constexpr char kLibraryPathVariable[] = "PATH";

constexpr char kRuntimePrefix[] = "cudart64_";  // The CUDA major follows.

// What a folder that names a CUDA release starts with, or lies in: CUDA\v12.4, cu13, bin\12.9.
constexpr auto kReleaseFolders = string_array("cuda", "cuda-", "cu", "bin");

// The driver has one place, System32. A copy beside a program or on PATH is stale or planted.
constexpr char kHostDriverFolder[] = "";
constexpr bool kDriverIsOnRunPath = false;

}  // namespace cudashim::os

#define CUDASHIM_EXPORT extern "C" __declspec(dllexport)
