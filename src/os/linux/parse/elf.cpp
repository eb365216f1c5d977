#include "os/linux/parse/elf.hpp"

namespace cudashim::parse {
namespace {

// Bounds on the work that a hostile file can ask for. Real libraries are far below them.
constexpr std::size_t kMostSegments = 256;
constexpr std::size_t kMostDynamicEntries = 4096;
constexpr std::size_t kLongestDynamicString = std::size_t{1} << 20;

[[gnu::always_inline]] inline std::uint32_t word_at(View table, std::size_t index) {
  std::uint32_t word = 0;
  if (index < table.size() / 4) std::memcpy(&word, table.data() + 4 * index, 4);
  return word;
}

// Four letters at a step: binding hashes every name, and each step waits for the one before.
std::uint32_t gnu_hash_of(View name) {
  const auto* letter = reinterpret_cast<const unsigned char*>(name.data());
  const unsigned char* end = letter + name.size();
  std::uint32_t hash = 5381;
  for (; end - letter >= 4; letter += 4) {
    hash = hash * (33 * 33 * 33 * 33) + ((letter[0] * 33 + letter[1]) * 33 + letter[2]) * 33 +
           letter[3];
  }
  for (; letter != end; ++letter) hash = hash * 33 + *letter;
  return hash;
}

}  // namespace

Elf::Elf(View file, std::uint16_t machine) : file_(file) {
  fault_ = check_file(machine);
  if (fault_ == Fault::none || fault_ == Fault::program) {
    read_dynamic();
    if (!dynamic_.empty()) return;
    fault_ = Fault::not_a_library;
  }
  headers_ = {};
}

Elf::Elf(std::uintptr_t base, const Elf64_Phdr* headers, std::size_t count)
    : base_(base), headers_(reinterpret_cast<const char*>(headers), count * sizeof *headers) {
  read_dynamic();
}

Fault Elf::check_file(std::uint16_t machine) {
  if (!starts_with(file_, ELFMAG)) return Fault::not_a_library;
  const auto header = read_at<Elf64_Ehdr>(file_, 0);
  if (!header) return Fault::truncated;
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
      header->e_machine != machine) {
    return Fault::other_cpu;
  }
  const bool is_program = header->e_type == ET_EXEC;
  if ((header->e_type != ET_DYN && !is_program) || header->e_phentsize != sizeof(Elf64_Phdr) ||
      header->e_phnum > kMostSegments) {
    return Fault::not_a_library;
  }
  headers_ = slice(file_, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
  if (segment_count() != header->e_phnum) return Fault::truncated;
  for (std::size_t i = 0; i < segment_count(); ++i) {
    const Elf64_Phdr part = segment(i);
    if (part.p_type == PT_LOAD && contents(part).size() != part.p_filesz) return Fault::truncated;
  }
  return is_program ? Fault::program : Fault::none;
}

void Elf::read_dynamic() {
  for (std::size_t i = 0; i < segment_count(); ++i) {
    const Elf64_Phdr part = segment(i);
    if (part.p_type != PT_DYNAMIC || part.p_filesz == 0) continue;
    dynamic_ = slice(bytes_at(part.p_vaddr), 0, kMostDynamicEntries * sizeof(Elf64_Dyn));
  }
  std::size_t size = 0;
  while (read_at<Elf64_Dyn>(dynamic_, size).value_or(Elf64_Dyn{}).d_tag != DT_NULL) {
    size += sizeof(Elf64_Dyn);
  }
  dynamic_ = slice(dynamic_, 0, size);
  strings_ = table(DT_STRTAB);
  symbols_ = table(DT_SYMTAB);
  versions_ = table(DT_VERSYM);
  gnu_hash_ = table(DT_GNU_HASH);
  sysv_hash_ = table(DT_HASH);
}

Elf64_Phdr Elf::segment(std::size_t index) const {
  Elf64_Phdr part;
  std::memcpy(&part, headers_.data() + index * sizeof part, sizeof part);
  return part;
}

View Elf::contents(const Elf64_Phdr& segment) const {
  if (!file_.empty()) return slice(file_, segment.p_offset, segment.p_filesz);
  if (segment.p_type != PT_LOAD) return slice(bytes_at(segment.p_vaddr), 0, segment.p_filesz);
  if ((segment.p_flags & PF_R) == 0) return {};
  return {reinterpret_cast<const char*>(base_ + segment.p_vaddr), segment.p_filesz};
}

View Elf::bytes_at(std::uint64_t address) const {
  for (std::size_t i = 0; i < segment_count(); ++i) {
    const Elf64_Phdr part = segment(i);
    if (part.p_type == PT_LOAD && address - part.p_vaddr < part.p_filesz) {
      return slice(contents(part), address - part.p_vaddr);
    }
  }
  return {};
}

std::uint64_t Elf::memory_size() const {
  std::uint64_t size = 0;
  for (std::size_t i = 0; i < segment_count(); ++i) {
    if (segment(i).p_type == PT_LOAD) size = segment(i).p_vaddr + segment(i).p_memsz;
  }
  return size;
}

View Elf::constant_segment(std::size_t index) const {
  const Elf64_Phdr part = segment(index);
  return part.p_type == PT_LOAD && (part.p_flags & PF_W) == 0 ? contents(part) : View();
}

std::optional<std::uint64_t> Elf::value(Elf64_Sxword tag) const {
  for (std::size_t at = 0; const auto entry = read_at<Elf64_Dyn>(dynamic_, at);
       at += sizeof(Elf64_Dyn)) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return std::nullopt;
}

View Elf::table(Elf64_Sxword tag) const {
  const auto address = value(tag);
  if (!address) return {};
  // glibc adds the base to these entries in place, unless their segment is read-only.
  const View relocated = bytes_at(*address - base_);
  return relocated.empty() ? bytes_at(*address) : relocated;
}

std::uint64_t Elf::reference_to(View name, std::uint32_t relocation) const {
  const View entries = slice(table(DT_RELA), 0, value(DT_RELASZ).value_or(0));
  for (std::size_t at = 0; const auto entry = read_at<Elf64_Rela>(entries, at);
       at += sizeof(Elf64_Rela)) {
    if (ELF64_R_TYPE(entry->r_info) != relocation) continue;
    const auto symbol =
        read_at<Elf64_Sym>(symbols_, ELF64_R_SYM(entry->r_info) * sizeof(Elf64_Sym));
    if (symbol && is_named(*symbol, name)) return entry->r_offset;
  }
  return 0;
}

bool Elf::is_sealed(std::uint64_t address, std::uint64_t page_size) const {
  for (std::size_t i = 0; i < segment_count(); ++i) {
    const Elf64_Phdr part = segment(i);
    const std::uint64_t end = (part.p_vaddr + part.p_memsz) / page_size * page_size;
    if (part.p_type == PT_GNU_RELRO && address >= part.p_vaddr && address < end) return true;
  }
  return false;
}

bool Elf::is_constant(std::uint64_t address) const {
  for (std::size_t i = 0; i < segment_count(); ++i) {
    if (address - segment(i).p_vaddr < constant_segment(i).size()) return true;
  }
  return false;
}

View Elf::next_string(Elf64_Sxword tag, std::size_t& position) const {
  while (const auto entry = read_at<Elf64_Dyn>(dynamic_, position)) {
    position += sizeof(Elf64_Dyn);
    if (entry->d_tag != tag) continue;
    const View text = terminated(slice(strings_, entry->d_un.d_val, kLongestDynamicString));
    if (!text.empty()) return text;
  }
  return {};
}

View Elf::string(Elf64_Sxword tag) const {
  std::size_t position = 0;
  return next_string(tag, position);
}

bool Elf::has_name(Text name) const {
  return contains(slice(strings_, 0, value(DT_STRSZ).value_or(0)), {name.data(), name.size() + 1});
}

std::optional<View> Elf::note(View owner, std::size_t skipped) const {
  for (std::size_t i = 0; i < segment_count(); ++i) {
    const Elf64_Phdr part = segment(i);
    if (part.p_type != PT_NOTE) continue;
    const std::size_t mask = part.p_align == 8 ? 7 : 3;
    View notes = contents(part);
    while (const auto header = read_at<Elf64_Nhdr>(notes, 0)) {
      const View name = terminated(slice(notes, sizeof(Elf64_Nhdr), header->n_namesz));
      const std::size_t start = (sizeof(Elf64_Nhdr) + header->n_namesz + mask) & ~mask;
      if (equals(name, owner) && skipped-- == 0) return slice(notes, start, header->n_descsz);
      notes = slice(notes, (start + header->n_descsz + mask) & ~mask);
    }
  }
  return std::nullopt;
}

bool Elf::is_named(const Elf64_Sym& symbol, View name) const {
  const View text = slice(strings_, symbol.st_name);
  return text.size() > name.size() && text[name.size()] == '\0' &&
         std::memcmp(text.data(), name.data(), name.size()) == 0;
}

std::uint64_t Elf::exported(std::size_t index, View name, unsigned type) const {
  const auto symbol = read_at<Elf64_Sym>(symbols_, index * sizeof(Elf64_Sym));
  if (!symbol || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS) return 0;
  // A function that is written in assembly may have been given no type.
  const unsigned own_type = ELF64_ST_TYPE(symbol->st_info);
  if ((own_type == STT_NOTYPE ? STT_FUNC : own_type) != type) return 0;
  constexpr std::uint16_t kNotTheDefaultVersion = 0x8000;
  if (read_at<std::uint16_t>(versions_, 2 * index).value_or(0) >= kNotTheDefaultVersion) return 0;
  return is_named(*symbol, name) ? symbol->st_value : 0;
}

std::uint64_t Elf::function(View name, unsigned type) const {
  if (const std::uint32_t buckets = word_at(gnu_hash_, 0)) {
    const std::uint32_t hash = gnu_hash_of(name);
    const std::size_t first_hashed = word_at(gnu_hash_, 1);
    const std::size_t buckets_at = 4 + std::size_t{2} * word_at(gnu_hash_, 2);
    std::size_t index = word_at(gnu_hash_, buckets_at + hash % buckets);
    for (; index != 0 && index >= first_hashed; ++index) {
      const std::uint32_t link = word_at(gnu_hash_, buckets_at + buckets + index - first_hashed);
      const std::uint64_t address = (link | 1) == (hash | 1) ? exported(index, name, type) : 0;
      if (address != 0 || link == 0 || (link & 1) != 0) return address;
    }
  } else if (const std::uint32_t chains = word_at(sysv_hash_, 0)) {
    std::uint32_t hash = 0;
    for (const char c : name) {
      hash = (hash << 4) + static_cast<unsigned char>(c);
      hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
    }
    std::size_t index = word_at(sysv_hash_, 2 + hash % chains);
    for (std::size_t left = sysv_hash_.size() / 4; index != 0 && left != 0; --left) {
      if (const std::uint64_t address = exported(index, name, type)) return address;
      index = word_at(sysv_hash_, std::size_t{2} + chains + index);
    }
  }
  return 0;
}

}  // namespace cudashim::parse
