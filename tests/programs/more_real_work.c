/* Work that NVVM, nvFatbin, nvJPEG and NPP can do without a GPU. Prints every byte of it. */
#include <stdio.h>
#include <string.h>

#define CALL(function, ...)                               \
  do {                                                    \
    int function();                                       \
    printf("%s: %d\n", #function, function(__VA_ARGS__)); \
  } while (0)

static const char kModule[] =
    "target datalayout = \"e-i64:64-i128:128-v16:16-v32:32-n16:32:64\"\n"
    "target triple = \"nvptx64-nvidia-cuda\"\n"
    "define void @k(i32* %x) {\n  store i32 7, i32* %x\n  ret void\n}\n"
    "!nvvm.annotations = !{!0}\n!0 = !{void (i32*)* @k, !\"kernel\", i32 1}\n"
    "!nvvmir.version = !{!1}\n!1 = !{i32 2, i32 0}\n";

/* The start of a grey JPEG image, 48 wide and 32 high. */
static const unsigned char kImage[] = {
    0xff, 0xd8, 0xff, 0xc0, 0, 11, 8, 0, 32, 0,  48, 1, 1,    0x11,
    0,    0xff, 0xda, 0,    8, 1,  1, 0, 0,  63, 0,  0, 0xff, 0xd9,
};

static char ptx[1 << 16];
static unsigned char packed[1 << 16];

// NOLINTBEGIN(clang-diagnostic-deprecated-non-prototype)
static void compile_and_pack(void) {
  const char* options[] = {"-arch=compute_80"};
  void *program = NULL, *fatbin = NULL;
  size_t size = 0;
  CALL(nvvmCreateProgram, &program);
  CALL(nvvmAddModuleToProgram, program, kModule, sizeof kModule - 1, "k");
  CALL(nvvmCompileProgram, program, 1, options);
  CALL(nvvmGetCompiledResult, program, ptx);
  puts(ptx);
  CALL(nvFatbinCreate, &fatbin, options, (size_t)0);
  CALL(nvFatbinAddPTX, fatbin, ptx, strlen(ptx) + 1, "80", "k", NULL);
  CALL(nvFatbinSize, fatbin, &size);
  CALL(nvFatbinGet, fatbin, packed);
  for (size_t i = 0; i < size; ++i) printf("%02x", packed[i]);
  printf("\n");
}

static void read_header(void) {
  /* Making a handle needs a device. Reading a header only needs one that is not null. */
  static char handle[4096];
  int components = 0, sampling = 0, widths[4] = {0}, heights[4] = {0};
  CALL(nvjpegGetImageInfo, handle, kImage, sizeof kImage, &components, &sampling, widths, heights);
  printf("image: %d %d %d\n", components, widths[0], heights[0]);
}
// NOLINTEND(clang-diagnostic-deprecated-non-prototype)

const int* nppGetLibVersion(void);

int main(void) {
  compile_and_pack();
  read_header();
  const int* version = nppGetLibVersion();
  printf("NPP: %d.%d.%d\n", version[0], version[1], version[2]);
  return 0;
}
