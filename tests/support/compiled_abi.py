"""A function's ABI as the C compiler sees it, read from debug information.

It shares no code with the generator, which asks libclang, so each is a check on the other.
"""

import re

from elftools.elf.elffile import ELFFile

from cudashim.catalogue import shapes
from cudashim.catalogue.installations import find_header
from cudashim_codegen.headers import STANDINS

from . import build

_TRANSPARENT = (
    "DW_TAG_typedef",
    "DW_TAG_const_type",
    "DW_TAG_volatile_type",
    "DW_TAG_restrict_type",
)
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_union_type", "DW_TAG_class_type")
_RESERVED = re.compile(r"^_*(reserved|pad)[_\d]*$")


def compiled_facts(generation, folders, names, scratch):
    """For each of `names` that the headers declare, its facts as {(subject, place): value}."""
    headers = generation.headers
    places = [*folders, STANDINS / "first"]
    wanted = (*headers.before, *headers.files, *headers.optional)
    files = list(filter(None, (find_header(name, places) for name in wanted)))
    language = "c" if generation.name == "cublas" else headers.language  # In C++ it has overloads.
    units = [(files, macros, language) for macros in headers.passes]
    units += [([file], (), headers.language) for file in headers.apart if find_header(file, places)]
    if find_header("crt/host_runtime.h", folders):
        units.append((["nvcc_host_code.h"], (), "c++"))
    found = {}
    for files, macros, language in units:
        rest = set(names) - found.keys()
        found |= _of_unit(files, macros, language, folders, rest, scratch)
    return found


def lost_facts(old, new, accepted=()):
    """Those of `old` that do not hold in `new`."""
    return [
        f"{place} ({subject}): {value} became {new.get((subject, place))}"
        for (subject, place), value in old.items()
        if new.get((subject, place)) != value and not shapes.matches(subject, accepted)
    ]


def _of_unit(files, macros, language, folders, names, scratch):
    command = [build.TOOLCHAIN["cc"], "-w", "-x", "c++" if language == "c++" else "c"]
    command += ["-include", "stdalign.h"] * (language == "c23")  # GCC 12 lacks its keyword.
    command += [f"-D{macro}" for macro in macros] + [f"-I{folder}" for folder in folders]
    command += ["-idirafter", STANDINS / "first", "-idirafter", STANDINS / "last"]
    source = "".join(f"#include <{file}>\n" for file in files)
    text = build.run(*command, "-E", "-P", "-", input=source).stdout
    declared = sorted(names & set(re.findall(r"(\w+)\s*\(", text)))
    source += "".join(f"#undef {name}\n__typeof__({name})* probe_{name};\n" for name in declared)
    # A shared library, since pyelftools takes long to relocate an object's debug information.
    library = scratch / "probes.so"
    build.run(*command, "-g", "-shared", "-fPIC", "-nostdlib", "-o", library, "-", input=source)
    found = {}
    with library.open("rb") as file:
        units = ELFFile(file).get_dwarf_info().iter_CUs()
        for entry in (each for unit in units for each in unit.get_top_DIE().iter_children()):
            if entry.tag == "DW_TAG_variable" and _name(entry).startswith("probe_"):
                facts = found[_name(entry).removeprefix("probe_")] = {}
                _add_facts(_type_of(_type_of(entry)[0])[0], "", "function", "", facts, ())
    assert sorted(found) == declared
    return found


def _name(entry):
    return entry.attributes["DW_AT_name"].value.decode() if "DW_AT_name" in entry.attributes else ""


def _number(entry, attribute):
    return entry.attributes[attribute].value if attribute in entry.attributes else None


def _type_of(entry):
    """Past typedefs and qualifiers, with the last typedef's name. None stands for void."""
    alias = ""
    while "DW_AT_type" in entry.attributes:
        entry = entry.get_DIE_from_attribute("DW_AT_type")
        if entry.tag not in _TRANSPARENT:
            return entry, alias
        alias = _name(entry) or alias
    return None, alias


def _add_facts(entry, alias, place, subject, facts, enclosing):
    if entry is None:
        facts[subject, place] = "void"
        return
    if entry.offset in enclosing:
        return
    enclosing = (*enclosing, entry.offset)

    def add_type_of(holder, step, inner_subject=subject):
        _add_facts(*_type_of(holder), place + step, inner_subject, facts, enclosing)

    size = _number(entry, "DW_AT_byte_size")
    if entry.tag == "DW_TAG_base_type":
        facts[subject, place] = (_number(entry, "DW_AT_encoding"), size)
    elif entry.tag in ("DW_TAG_pointer_type", "DW_TAG_reference_type"):
        add_type_of(entry, "*")
    elif entry.tag == "DW_TAG_array_type":
        facts[subject, f"{place}[]"] = [
            _number(e, "DW_AT_upper_bound") for e in entry.iter_children()
        ]
        add_type_of(entry, "[0]")
    elif entry.tag == "DW_TAG_enumeration_type":
        facts[subject, place] = ("enum", size)
        for each in entry.iter_children():
            facts[_name(each), place] = _number(each, "DW_AT_const_value")
    elif entry.tag == "DW_TAG_subroutine_type":
        parameters = list(entry.iter_children())
        facts[subject, f"{place} parameters"] = len(parameters)
        for index, each in enumerate(parameters):
            add_type_of(each, f"({index})")
        add_type_of(entry, " result")
    else:
        assert entry.tag in _RECORDS, entry.tag
        name = _name(entry) or alias or subject
        facts[name, place] = (size, _number(entry, "DW_AT_alignment")) if size else "opaque"
        for member, path, offset in _members(entry, "", 0):
            bits = _number(member, "DW_AT_data_bit_offset"), _number(member, "DW_AT_bit_size")
            facts[f"{name}.{path}", f"{place}.{path} offset"] = (offset, *bits)
            add_type_of(member, f".{path}", f"{name}.{path}")


def _members(record, prefix, start):
    """Those of unnamed structs and unions count as the record's own."""
    for member in (each for each in record.iter_children() if each.tag == "DW_TAG_member"):
        offset = start + (_number(member, "DW_AT_data_member_location") or 0)
        inner, alias = _type_of(member)
        if inner.tag in _RECORDS and not (_name(inner) or alias):
            yield from _members(
                inner, f"{prefix}{_name(member)}." if _name(member) else prefix, offset
            )
        elif not _RESERVED.search(_name(member)):
            yield member, prefix + _name(member), offset
