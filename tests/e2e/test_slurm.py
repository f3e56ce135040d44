"""The Slurm job array, on a cluster of one node that the test starts on the loopback address."""

import getpass
import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from tool import BUILD, ROOT, run

pytestmark = pytest.mark.full


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition):
    for _ in range(300):
        if condition():
            return
        time.sleep(1)
    pytest.fail("the cluster did not get there")


@pytest.fixture
def cluster():
    """The environment for Slurm's commands."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as daemons:
        home, user, node = Path(name), getpass.getuser(), socket.gethostname().partition(".")[0]
        (home / "slurm.conf").write_text(f"""
            ClusterName=opsieve
            SlurmctldHost={node}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            SlurmUser={user}
            SlurmdUser={user}
            AuthInfo=socket={home}/munge.socket
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
            StateSaveLocation={home}
            SlurmdSpoolDir={home}/spool
            SlurmctldPidFile={home}/slurmctld.pid
            SlurmdPidFile={home}/slurmd.pid
            ProctrackType=proctrack/linuxproc
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides
            NodeName={node} NodeAddr=127.0.0.1 CPUs=2
            PartitionName=all Nodes=ALL Default=YES
        """)
        env = {"SLURM_CONF": home / "slurm.conf"}

        def start(*command):
            daemon = daemons.enter_context(
                subprocess.Popen(["env", f"SLURM_CONF={env['SLURM_CONF']}", *command])
            )
            daemons.callback(daemon.terminate)

        run("/usr/sbin/mungekey", f"--keyfile={home}/munge.key", check=True)
        home.chmod(0o711)
        files = (f"--{x}-file={home}/munge.{x}" for x in ("key", "pid", "seed"))
        start("/usr/sbin/munged", "--foreground", f"--socket={home}/munge.socket", *files)
        wait_for((home / "munge.socket").exists)
        start("/usr/sbin/slurmctld", "-D")
        start("/usr/sbin/slurmd", "-D")
        wait_for(lambda: "idle" in run("sinfo", env=env).stdout)
        yield env


def test_shards_run_as_a_job_array_and_the_merge_gives_the_verdict(cluster, tmp_path):
    env = {**cluster, "OPSIEVE": BUILD / "opsieve", "OPSIEVE_DEVICE": "sim:mul-tail"}
    merge = run(ROOT / "ci/slurm/submit", tmp_path, 3, 3, env=env, check=True).stdout.strip()
    wait_for(lambda: not run("squeue", "--noheader", env=cluster).stdout)
    assert "ExitCode=1:0" in run("scontrol", "show", "job", merge, env=cluster).stdout
    assert len(list((tmp_path / "logs").iterdir())) == 4
    [finding] = json.loads((tmp_path / "results" / "summary.json").read_text())["findings"]
    assert "17 or more elements" in finding["trigger"]
    assert len(list((tmp_path / "corpus").iterdir())) > 100
