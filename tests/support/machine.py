"""A machine without CUDA, on which a test installs what it likes: a bubblewrap mount namespace."""

import functools
import os
import shutil
import sys
from pathlib import Path

from cudashim.layout import cache_folder

from . import build

# Where toolkits, drivers and devices live. The test's own folders take their place.
_REPLACED = ["/usr/local", "/opt", "/run", "/var/lib", "/.singularity.d"]
_SYSTEM_FOLDERS = ["/usr/lib", "/usr/lib64", f"/usr/lib/{build.CPU}-linux-gnu"]
_NVIDIA_NAMES = (
    "libcuda* libnv* libcub* libcuf* libcur*nd* libcus* libcudnn* libcudss* libcupti* libnccl*"
)


@functools.cache
def _check_bubblewrap():
    done = build.run(build.tool("bwrap"), "--ro-bind", "/", "/", "true", check=False)
    if done.returncode:
        build.unavailable(f"bubblewrap cannot make a mount namespace here: {done.stderr}")


@functools.cache
def _hidden_from_host():
    arguments = []
    for name in _NVIDIA_NAMES.split():
        for file in {
            f.resolve() for folder in _SYSTEM_FOLDERS for f in Path(folder).glob(f"{name}.so*")
        }:
            arguments += ["--ro-bind", "/dev/null", file] if file.is_relative_to("/usr/lib") else []
    for folder in ("/usr/lib/wsl", "/usr/lib/cuda", f"/usr/lib/{build.CPU}-linux-gnu/nvidia"):
        arguments += ["--tmpfs", folder] if os.path.isdir(folder) else []
    return arguments


class Machine:
    def __init__(self, home):
        _check_bubblewrap()
        self.home = home
        self.root = home / ".root"
        self.has_proc = True
        self.extra = []
        for folder in (*_REPLACED, "/etc", "/dev"):
            self.outside(folder).mkdir(parents=True, exist_ok=True)
        self.outside("/etc/ld.so.cache").touch()

    def outside(self, path):
        """Where the test finds what the machine sees at `path`. A relative one is in its home."""
        path = self.home / path
        return path if path.is_relative_to(self.home) else self.root / path.relative_to("/")

    def put(self, path, content=b""):
        """Installs a file, given as bytes or as a file to copy. Returns its path on the machine."""
        target = self.outside(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, target)
        else:
            target.write_bytes(content)
        return self.home / path

    def install(self, folder, library):
        """Copies a library into a folder under its own name. Returns the folder."""
        return self.put(Path(folder, library.name), library).parent

    def link(self, path, target):
        self.outside(path).parent.mkdir(parents=True, exist_ok=True)
        self.outside(path).symlink_to(target)
        return self.home / path

    def set_kernel_module(self, version):
        self.put("/sys/module/nvidia/version", f"{version}\n".encode())

    def set_cache(self, *folders, form="new"):
        """The machine's own ldconfig writes the loader's cache, so the format is the real one."""
        configuration = self.put("ld.so.conf", "\n".join(map(str, folders)).encode())
        cache = self.home / "cache"
        self.run(build.tool("ldconfig"), "-X", "-i", "-c", form, "-f", configuration, "-C", cache)
        self.put("/etc/ld.so.cache", cache)

    def run(self, *command, timeout=60, check=True, cwd=None, host_program=False, **env):
        """Keyword arguments in capitals are its environment, with nothing else in it."""
        env = {"PATH": "/usr/bin:/bin", "HOME": self.home} | env
        variables = [word for key, value in env.items() for word in ("--setenv", key, value)]
        emulator = [] if host_program else build.EMULATOR
        return build.run(
            "bwrap", *self._mounts(), *self.extra, "--chdir", cwd or self.home, "--clearenv", *variables,
            # As root, NVIDIA's driver would create device nodes.
            "--cap-drop", "ALL", "--die-with-parent", *emulator, *command,
            timeout=timeout, check=check,
        )  # fmt: skip

    def output(self, *command, **options):
        """The lines that a command prints, which has to succeed and leave stderr empty."""
        done = self.run(*command, **options)
        assert done.stderr == ""
        return done.stdout.splitlines()

    def python(self, *arguments, python=sys.executable, **options):
        return self.run(python, "-B", *arguments, host_program=True, **build.PACKAGE | options)

    def _mounts(self):
        mounts = []
        has_own_usr_lib = self.outside("/usr/lib").exists()
        for name in "usr etc sys bin sbin lib lib64".split():
            mounts += ["--ro-bind-try", f"/{name}", f"/{name}"]
        mounts += ["--dev", "/dev", "--tmpfs", "/tmp", *_hidden_from_host()]
        mounts += ["--proc", "/proc"] if self.has_proc else []
        # With /usr/lib replaced, the loader still finds the C library through /lib.
        for folder in [*_REPLACED, *(["/usr/lib"] if has_own_usr_lib else [])]:
            mounts += ["--bind", self.outside(folder), folder]
        if self.outside("/sys/module").exists():
            mounts += ["--bind", self.outside("/sys/module"), "/sys/module"]
        for file in [self.outside("/etc/ld.so.cache"), *self.outside("/dev").iterdir()]:
            mounts += ["--ro-bind", file, Path("/", file.relative_to(self.root))]
        for folder in dict.fromkeys(
            map(Path, (sys.base_prefix, sys.prefix, build.ROOT, build.BUILD, cache_folder()))
        ):
            if folder == Path("/usr/local"):  # Only its Python, not a toolkit beside it.
                for part in [folder / "bin", *folder.glob("lib/*python*")]:
                    mounts += ["--ro-bind", part, part]
            elif folder != Path("/usr"):
                mounts += ["--ro-bind-try", folder, folder]
        return [*mounts, "--bind", self.home, self.home]
