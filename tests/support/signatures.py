"""Writes the argument test from the headers' signatures: a fake library and a program that calls it.

Types are rebuilt from their layout, so the C needs no CUDA header and mixes all macro modes.
Functions of one shape share their code. Both sides copy each scalar of each value into a record,
leaving padding out, and the program compares the records.
"""

from clang.cindex import TypeKind

from cudashim_codegen.headers import read_headers

from . import nvidia

_PRELUDE = """\
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef struct { size_t size; unsigned char bytes[8192]; } Record;
static void note(Record* record, const void* bytes, size_t size) {
  memcpy(record->bytes + record->size, bytes, size);
  record->size += size;
}
#define NOTE(record, scalar) note(record, &(scalar), sizeof(scalar))
static void scramble(void* value, size_t size, unsigned long long* seed) {
  for (size_t i = 0; i < size; ++i) {
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    ((unsigned char*)value)[i] = (unsigned char)(*seed >> 56);
  }
}
"""

_CHECK = """
static int check(int index, unsigned long long seed) {
  Record sent = {0};
  calls[index].call(calls[index].function, index, &sent, &seed);
  return sent.size == received.size && memcmp(sent.bytes, received.bytes, sent.size) == 0;
}
"""

_MAIN = """
#include <sys/wait.h>
#include <unistd.h>
/* Each function in a process of its own, so that each is a first call once. */
int main(int count, char** words) {
  const int total = sizeof calls / sizeof *calls, stride = count > 1 ? atoi(words[1]) : 1;
  int passed = 0;
  for (int index = 0; index < total; index += stride) {
    int status = -1;
    if (fork() == 0) _exit(!check(index, index) + 2 * !check(index, ~index));
    wait(&status);
    if (status == 0) ++passed; else printf("%s: status %d\\n", calls[index].name, status);
    fflush(stdout);
  }
  for (int index = 0; index < total; ++index) {
    if (!check(index, 7 * index)) printf("%s: bound by another's first call\\n", calls[index].name);
  }
  printf("%d passed\\n", passed);
}
"""

# What a variadic function is sent: enough of both kinds to overflow the registers.
_VARIADIC = ["double", "unsigned long long"] * 9
_INTEGERS = {1: "unsigned char", 2: "unsigned short", 4: "unsigned", 8: "unsigned long long"}


def argument_test(name, cuda, names):
    source = nvidia.newest(name, cuda)
    declared = read_headers(source.shim.generation, nvidia.include_folders(source)).functions
    assert declared.keys() & names or source.shim.generation.part_of
    return ArgumentTest(declared, names)


class ArgumentTest:
    def __init__(self, declared, names):
        """`names` without a cursor in `declared` are called with ten words."""
        self.structs = {}
        self.scalars = {}
        self.shapes = {}
        self.functions = []
        for name in sorted(names):
            shape = (
                self._shape(declared[name].type)
                if name in declared
                else ("unsigned", (_INTEGERS[8],) * 10, False)
            )
            self.functions.append((name, self.shapes.setdefault(shape, len(self.shapes))))

    def _shape(self, function):
        function = function.get_canonical()
        has_prototype = function.kind == TypeKind.FUNCTIONPROTO
        arguments = tuple(map(self._type, function.argument_types())) if has_prototype else ()
        return (
            self._type(function.get_result()),
            arguments,
            has_prototype and function.is_function_variadic(),
        )

    def _type(self, c_type):
        c_type = c_type.get_canonical()
        simple = {TypeKind.VOID: "void", TypeKind.FLOAT: "float", TypeKind.DOUBLE: "double"}
        if c_type.kind in simple:
            return simple[c_type.kind]
        if c_type.kind != TypeKind.RECORD:
            is_array = c_type.kind in (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
            return _INTEGERS[8 if is_array else c_type.get_size()]
        members, scalars = "", []
        for index, field in enumerate(c_type.get_fields()):
            element, count = field.type.get_canonical(), 1
            while element.kind == TypeKind.CONSTANTARRAY:
                element, count = element.element_type.get_canonical(), count * element.element_count
            inner = self._type(element)
            members += f"{inner} m{index}[{count}]; "
            if inner in self.scalars:
                scalars += [
                    f".m{index}[{i}]{rest}" for i in range(count) for rest in self.scalars[inner]
                ]
            else:
                scalars.append(f".m{index}")
        keyword = "union" if c_type.get_declaration().kind.name == "UNION_DECL" else "struct"
        body = f"{keyword} __attribute__((aligned({c_type.get_align()}))) {{ {members}}}"
        name = self.structs.setdefault((body, c_type.get_size()), f"S{len(self.structs)}")
        self.scalars[name] = scalars
        return name

    def _notes(self, record, values):
        return " ".join(
            f"NOTE({record}, {name}{part});"
            for name, kind in values
            for part in self.scalars.get(kind, [""])
        )

    def _types(self):
        lines = [_PRELUDE]
        for (body, size), name in self.structs.items():
            lines.append(
                f'typedef {body} {name}; _Static_assert(sizeof({name}) == {size}, "layout");'
            )
        return lines

    def fake(self):
        """Notes its own number, its arguments and its result in the program's `received`."""
        lines = [*self._types(), "extern Record received;"]
        for (result, arguments, is_variadic), number in self.shapes.items():
            named = [(f"a{i}", kind) for i, kind in enumerate(arguments)]
            parameters = ", ".join(f"{kind} {name}" for name, kind in named) or "void"
            body = "int self = index; received.size = 0; NOTE(&received, self); " + self._notes(
                "&received", named
            )
            if is_variadic:
                parameters += ", ..."
                body += f" va_list rest; va_start(rest, {named[-1][0]});"
                body += "".join(
                    f" {{ {kind} v = va_arg(rest, {kind}); NOTE(&received, v); }}"
                    for kind in _VARIADIC
                )
            if result != "void":
                body += (
                    f" {result} r; unsigned long long seed = index; scramble(&r, sizeof r, &seed); "
                )
                body += self._notes("&received", [("r", result)]) + " return r;"
            lines.append(
                f"#define SHAPE{number}(name, index) {result} name({parameters}) {{ {body} }}"
            )
        lines += [
            f"SHAPE{shape}({name}, {index})" for index, (name, shape) in enumerate(self.functions)
        ]
        return "\n".join(lines) + "\n"

    def program(self, main=f"Record received;{_MAIN}"):
        lines = [*self._types(), "extern Record received;"]
        for (result, arguments, is_variadic), number in self.shapes.items():
            named = [
                (f"a{i}", kind)
                for i, kind in enumerate([*arguments, *(_VARIADIC if is_variadic else [])])
            ]
            signature = ", ".join([*arguments, *(["..."] if is_variadic else [])]) or "void"
            body = "".join(
                f"{kind} {name}; scramble(&{name}, sizeof {name}, seed); " for name, kind in named
            )
            body += "NOTE(sent, index); " + self._notes("sent", named)
            call = f"(({result} (*)({signature}))function)({', '.join(name for name, _ in named)});"
            body += (
                f" {call}"
                if result == "void"
                else f" {result} r = {call} " + self._notes("sent", [("r", result)])
            )
            lines.append(
                f"static void call{number}(void* function, int index, Record* sent, unsigned long"
                f" long* seed) {{ {body} }}"
            )
        lines += [f"void {name}(void);" for name, _ in self.functions]
        lines.append(
            "static struct { const char* name; void* function; void (*call)(); } calls[] = {"
        )
        lines += [f'  {{"{name}", {name}, call{shape}}},' for name, shape in self.functions]
        return "\n".join([*lines, "};", _CHECK, main])
