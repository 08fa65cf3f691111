"""Running Snakemake in a scratch copy of the workflow.

A miniature run spends most of its time importing libraries, once in Snakemake and again in every job. So `run` forks
both from a server that has imported them already. `command` is for the tests that need ordinary processes.
"""

import multiprocessing
import os
import re
import resource
import runpy
import shutil
import signal
import subprocess
import sys
import traceback
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

ROOT = Path(__file__).parents[2]
MINIATURE = ROOT / "tests/workflow/miniature.yaml"
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["tests.helpers.warm_up"])


@dataclass(frozen=True)
class Checkout:
    """A folder that Snakemake runs in. It uses the package under test, except while that is `edited`."""

    path: Path
    configfile: Path | None = MINIATURE
    without: tuple[str, ...] = ()  # packages that `run` treats as not installed

    @classmethod
    def create(cls, path, **settings):
        for folder in ("workflow", "config", "envs", "profiles"):
            shutil.copytree(ROOT / folder, path / folder)
        shutil.copy(ROOT / "Snakefile", path)
        return cls(path, **settings)

    def copy(self, path):
        return Checkout(shutil.copytree(self.path, path))

    def result(self, name):
        return self.path / "results/mini" / name

    def run(self, *arguments, succeeds=True, killed_in=None, largest_file=None):
        """Returns all that was printed. `killed_in` names a script: Snakemake is killed as its first job ends.

        `largest_file` is the most bytes that any file may be given.
        """
        with NamedTemporaryFile() as output:
            words = self._words(arguments, cores=1)
            process = _SERVER.Process(target=_snakemake, args=(self, words, output.name, killed_in, largest_file))
            process.start()
            process.join()
            printed = output.read().decode()
        assert process.exitcode == (-signal.SIGKILL if killed_in else 0 if succeeds else 1), printed
        return printed

    def pending(self, *arguments):
        """The jobs that would run: each as its rule, with the method of its arm if it has one."""
        jobs = re.split(r"^(?:local)?rule ", self.run(*arguments, "--dry-run"), flags=re.MULTILINE)[1:]
        return {" ".join([job.partition(":")[0], *re.findall(r"wildcards: .*arm=([^.]+)", job)]) for job in jobs}

    def command(self, *arguments, cores=2):
        """The arguments of `subprocess.run` or `Popen`."""
        words = [sys.executable, "-m", "snakemake", *self._words(arguments, cores)]
        return {"args": words, "cwd": self.path, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}

    def _words(self, arguments, cores):
        return [*arguments, "--cores", str(cores), *(["--configfile", str(self.configfile)] if self.configfile else [])]

    @contextmanager
    def edited(self, name, old, new):
        if is_copied := name.startswith("src/") and not (self.path / "src").exists():
            shutil.copytree(ROOT / "src", self.path / "src")  # with its bytecode, which stays valid where no edit is
        path = self.path / name
        original, times = path.read_text(encoding="utf-8"), path.stat()
        try:
            assert old in original
            path.write_text(original.replace(old, new, 1), encoding="utf-8")
            yield
        finally:
            path.write_text(original, encoding="utf-8")
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
            if is_copied:
                shutil.rmtree(self.path / "src")


def _snakemake(checkout, words, output, killed_in, largest_file):
    from snakemake.cli import main
    from snakemake.script import PythonScript

    multiprocessing.set_start_method("fork", force=True)  # or each job would leak the lock of its progress bars
    os.chdir(checkout.path)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    with Path(output).open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    if (checkout.path / "src").exists():
        sys.path.insert(0, str(checkout.path / "src"))
        for name in [name for name in sys.modules if name.partition(".")[0] == "banditcert"]:
            del sys.modules[name]
    sys.modules.update(dict.fromkeys(checkout.without))

    def execute_script(script, file, edit=False):
        _fork_job(file, script.bench_record)
        if file.endswith(f".{killed_in}.py"):
            os.kill(os.getpid(), signal.SIGKILL)

    PythonScript.execute_script = execute_script
    sys.argv = ["snakemake", *words]
    main()


def _fork_job(file, benchmark):
    from snakemake.benchmark import benchmarked

    if (child := os.fork()) == 0:
        try:
            runpy.run_path(file, run_name="__main__")
            os._exit(0)
        except SystemExit as stop:
            print(stop, file=sys.stderr, flush=True)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)
    with benchmarked(child, benchmark) if benchmark else nullcontext():
        status = os.waitpid(child, 0)[1]
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), file)
