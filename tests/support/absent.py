"""Calls every function of a shim on a machine without its library."""

from dataclasses import dataclass

from . import build, catalogue

_CALL = r"""
/* Twice, with ten pointers to memory full of 0x55. */
static void call(unsigned i) {
  typedef long long (*Function)(void*, void*, void*, void*, void*, void*, void*, void*, void*, void*);
  static long long m[10][8];
  long long answers[2];
  for (int round = 0; round < 2; ++round) {
    memset(m, 0x55, sizeof m);
    answers[round] = ((Function)calls[i].function)(m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9]);
  }
  printf("%s %lld %lld", calls[i].name, answers[0], answers[1]);
  for (int a = 0; a < 10; ++a) if (m[a][0] != 0x5555555555555555) printf(" %d=%d", a, (int)m[a][0]);
  puts("");
  fflush(stdout);
}
"""

_IN_PROCESSES = r"""
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
/* A process makes BATCH calls, or stops at the one that ends it. */
int main(void) {
  const unsigned total = sizeof calls / sizeof *calls;
  unsigned* next = mmap(0, sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  while (*next < total) {
    fflush(stdout);
    if (fork() == 0) {
      for (int made = 0; made < BATCH && *next < total; ++made) call((*next)++);
      _exit(0);
    }
    int status;
    wait(&status);
    if (status != 0) printf("%s signal %d\n", calls[*next - 1].name, WTERMSIG(status));
  }
}
"""
# With 1, each function is a first call. Under an emulator a process costs too much for that.
_BATCH = 23 if build.EMULATOR else 1


@dataclass(frozen=True)
class Answer:
    word: int
    written: dict

    @property
    def code(self):
        return (self.word + 2**31) % 2**32 - 2**31


def call_everything(machine, form, name, cuda, leave_out=()):
    """Each function's Answer, or the signal that it ended in; and what went to stderr."""
    names = [each for each in catalogue.manifest(name, cuda).functions if each not in leave_out]
    program = build.compile_c(
        caller(names) + _IN_PROCESSES, "-w", f"-DBATCH={_BATCH}", *build.link(form, name, cuda=cuda)
    )
    done = machine.run(program, timeout=300)
    return answers_in(done.stdout, names, catalogue.manifest(name, cuda).functions), done.stderr


def caller(names):
    """C that defines `calls` and `call(index)`."""
    source = "#include <stdio.h>\n#include <string.h>\n"
    source += "".join(f"void {each}(void);\n" for each in names)
    source += "static struct { const char* name; void* function; } calls[] = {\n"
    return source + "".join(f'{{"{each}", {each}}},\n' for each in names) + "};\n" + _CALL


def answers_in(output, names, functions):
    answers = {}
    for line in output.splitlines():
        function, first, later, *written = line.split()
        if first == "signal":
            answers[function] = int(later)
            continue
        answers[function] = Answer(int(first), dict(map(int, pair.split("=")) for pair in written))
        if functions[function].kind == "integer":
            assert first == later, function
    assert list(answers) == names
    return answers
