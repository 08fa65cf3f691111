#!/usr/bin/env bash
# Runs a command beside a one-node Slurm. Call it as root under `unshare --net --mount`:
# the daemons then see only loopback and leave no files behind.
set -euo pipefail
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Slurm cannot resolve 127.0.0.1 while that is the only address
mount -t tmpfs none /run
mount -t tmpfs none /etc/slurm # job steps read the config from its default place only
mkdir -m 755 /run/munge /run/slurm
mungekey --keyfile /run/munge/key
trap 'kill $(jobs -p)' EXIT
munged --foreground --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed &>/dev/null &
timeout 20 sh -c "until munge --no-input >/dev/null 2>&1; do sleep 0.2; done"
host=$(hostname -s)
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=12000
PartitionName=main Nodes=ALL Default=YES
CONF
slurmctld -D &>/run/slurm/controller.log &
slurmd -D &>/run/slurm/node.log &
timeout 60 srun true
"$@"
