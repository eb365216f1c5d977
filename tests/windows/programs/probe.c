/* Does what its arguments say, in order, and prints a line for each answer. */
#include <cudashim.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

int cudaDeviceSynchronize(void);
int cudaDeviceReset(void);
int cudaGetLastError(void);
int cuInit(unsigned flags);

enum { kCallersError = 4321 };

static wchar_t* after(wchar_t* word, const wchar_t* prefix) {
  return wcsncmp(word, prefix, wcslen(prefix)) == 0 ? word + wcslen(prefix) : NULL;
}

static const char* encoded(const wchar_t* text, UINT code_page) {
  static char bytes[4096];
  WideCharToMultiByte(code_page, 0, text, -1, bytes, sizeof bytes, NULL, NULL);
  return bytes;
}

static void show(const char* text) { puts(text != NULL ? text : "null"); }

static void show_call(int answer) {
  if (GetLastError() != kCallersError) puts("GetLastError changed");
  if (errno != EDOM) puts("errno changed");
  if (GetThreadErrorMode() != 0) puts("error mode changed");
  printf("%d\n", answer);
}

static void must_open(const wchar_t* path) {
  if (LoadLibraryW(path) == NULL) exit(2);
}

/* Wine would put its own value into some variables, such as ProgramFiles. */
static void set(wchar_t* setting) {
  wchar_t* value = wcschr(setting, '=');
  if (value == NULL) exit(2);
  *value++ = 0;
  SetEnvironmentVariableW(setting, value);
}

int wmain(int count, wchar_t** words) {
  const cudashim_api* api = cudashim_cudart_api();
  setvbuf(stdout, NULL, _IONBF, 0);
  for (int i = 1; i < count; ++i) {
    wchar_t* word = words[i];
    wchar_t* rest = NULL;
    errno = EDOM;
    SetLastError(kCallersError);
    // clang-format off
    // NOLINTBEGIN(bugprone-assignment-in-if-condition,bugprone-branch-clone)
    if (wcscmp(word, L"runtime") == 0) show_call(cudaDeviceSynchronize());
    else if (wcscmp(word, L"driver") == 0) show_call(cuInit(0));
    else if (wcscmp(word, L"reset") == 0) show_call(cudaDeviceReset());
    else if (wcscmp(word, L"last-error") == 0) show_call(cudaGetLastError());
    else if (wcscmp(word, L"ask-driver") == 0) api = cudashim_cuda_api();
    else if (wcscmp(word, L"load") == 0) show_call(api->load());
    else if (wcscmp(word, L"path") == 0) show(api->path());
    else if (wcscmp(word, L"step") == 0) show(api->step());
    else if (wcscmp(word, L"explain") == 0) show(api->explain());
    else if ((rest = after(word, L"has="))) show_call(api->has_function(encoded(rest, CP_UTF8)));
    else if ((rest = after(word, L"add="))) show_call(api->add_folder(encoded(rest, CP_UTF8)));
    else if ((rest = after(word, L"add-ansi="))) show_call(api->add_folder(encoded(rest, CP_ACP)));
    else if ((rest = after(word, L"open="))) must_open(rest);
    else if ((rest = after(word, L"dll-directory="))) AddDllDirectory(rest);
    else if ((rest = after(word, L"set="))) set(rest);
    else return 2;
    // NOLINTEND(bugprone-assignment-in-if-condition,bugprone-branch-clone)
    // clang-format on
  }
  return 0;
}
