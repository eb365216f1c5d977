// What is loaded in this process.
#include "os/linux/modules.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include "cpu.hpp"
#include "os/files.hpp"
#include "os/loader.hpp"
#include "os/sonames.hpp"

namespace cudashim::os {
namespace {

// NVIDIA's link stubs are about 100 KiB at most. Real libraries are not worth reading through.
constexpr std::size_t kLargestStubSegment = std::size_t{512} << 10;

parse::Elf image_of(const dl_phdr_info& info) {
  return {info.dlpi_addr, info.dlpi_phdr, info.dlpi_phnum};
}

bool holds(const dl_phdr_info& info, const void* address) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - info.dlpi_addr;
  for (std::size_t i = 0; i < info.dlpi_phnum; ++i) {
    const Elf64_Phdr& part = info.dlpi_phdr[i];
    if (part.p_type == PT_LOAD && offset - part.p_vaddr < part.p_memsz) return true;
  }
  return false;
}

// ThreadSanitizer cannot see the loader's lock. It forgives reads of a module's name, but not of
// the NUL, so that is read where no sanitizer looks. Volatile, or the compiler would call strlen.
__attribute__((no_sanitize("thread"), noinline)) View name_in(const dl_phdr_info& info) {
  const volatile char* name = info.dlpi_name;
  std::size_t size = 0;
  while (name != nullptr && name[size] != '\0') ++size;
  return {info.dlpi_name, size};
}

Module describe(Arena& arena, const parse::Elf& image) {
  Module module;
  module.soname = arena.join(image.string(DT_SONAME));
  module.runpath = arena.join(image.string(DT_RUNPATH));
  if (module.runpath.empty()) module.rpath = arena.join(image.string(DT_RPATH));
  for (std::size_t position = 0;;) {
    const View name = image.next_string(DT_NEEDED, position);
    if (name.empty()) break;
    module.needs.add(arena, arena.join(name_of(name)));
  }
  for (std::size_t i = 0; const auto record = image.note("shim-record", i); ++i) {
    module.records.add(arena, arena.join(terminated(*record)));
  }
  module.is_shim = is_shim(image);
  return module;
}

bool is_link_stub(const parse::Elf& image, const StubMarks& marks) {
  if (*marks.function != '\0') {
    const std::uint64_t address = image.function(marks.function);
    if (address != 0 && cpu::only_returns(image.bytes_at(address), marks.code)) return true;
  }
  bool marked = false;
  for (std::size_t i = 0; *marks.text != '\0' && i < image.segment_count(); ++i) {
    const View bytes = image.constant_segment(i);
    if (bytes.size() > kLargestStubSegment) return false;
    marked = marked || contains(bytes, marks.text);
  }
  return marked;
}

struct Listing {
  Arena& arena;
  View soname;
  const StubMarks& marks;
  List<Module> modules;
};

int add_module(dl_phdr_info* info, std::size_t /*size*/, void* context) {
  Listing& listing = *static_cast<Listing*>(context);
  const parse::Elf image = image_of(*info);
  Module module = describe(listing.arena, image);
  module.is_program = listing.modules.empty();
  module.path = module.is_program ? program_as_started() : listing.arena.join(name_in(*info));
  module.is_link_stub = is_named(module, listing.soname) && is_link_stub(image, listing.marks);
  module.holds_this_code = holds(*info, reinterpret_cast<const void*>(&add_module));
  for (std::size_t i = info->dlpi_phnum; i-- > 0;) {
    const Elf64_Phdr& part = info->dlpi_phdr[i];
    if (part.p_type != PT_LOAD) continue;
    module.address = info->dlpi_addr + part.p_vaddr;
    if (module.end == 0) module.end = module.address + part.p_memsz;
  }
  listing.modules.add(listing.arena, module);
  return 0;
}

}  // namespace

Holder holder_of(const void* address) {
  Holder holder = {address};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* context) {
        Holder& found = *static_cast<Holder*>(context);
        if (!holds(*info, found.address)) return 0;
        found.name = name_in(*info);
        found.base = info->dlpi_addr;
        found.image = image_of(*info);
        return 1;
      },
      &holder);
  return holder;
}

// The loader's lock orders this read after another thread's dlopen, which no sanitizer can see.
__attribute__((no_sanitize("thread"), noinline)) const void* address_inside(void* handle) {
  const volatile link_map* map = nullptr;
  return dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_ld : nullptr;
}

bool is_shim(const parse::Elf& image) { return image.note("cudashim").has_value(); }

parse::Fault describe_file(Arena& arena, View bytes, const StubMarks& marks, Module& module) {
  const parse::Elf image(bytes, cpu::kElfMachine);
  module = describe(arena, image);
  module.is_link_stub = is_link_stub(image, marks);
  return image.fault();
}

bool is_named(const Module& module, View soname) {
  if (!module.soname.empty()) return is_same_library(module.soname, soname);
  return is_same_library(name_of(module.path), soname);
}

bool answers_to(const Module& module, View name) { return equals(module.soname, name); }

List<Module> loaded_modules(Arena& arena, View soname, const StubMarks& marks) {
  Listing listing = {arena, soname, marks, {}};
  dl_iterate_phdr(add_module, &listing);
  return listing.modules;
}

Text true_path(Arena& arena, const Module& module) {
  const Text path = file_mapped_at(arena, module.address);
  return is_absolute(path) ? path : module.path;
}

Text program_as_started() {
  const auto* path = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  return path != nullptr ? Text(path) : Text();
}

}  // namespace cudashim::os
