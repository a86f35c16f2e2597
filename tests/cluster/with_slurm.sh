#!/bin/bash
# Run a command beside a single-node Slurm of its own:
#     sudo apt install slurm-wlm munge
#     sudo tests/cluster/with_slurm.sh .venv/bin/pytest -m slow tests/cluster
# Its namespaces have only a loopback interface, so nothing reaches it, its jobs have no network, and all of it ends
# with the command. The node claims two GPUs, which are empty files.
set -euo pipefail
if [ $$ != 1 ]; then
    exec unshare --net --uts --pid --fork --mount-proc --kill-child bash "$0" "$@"
fi
ip link set lo up
# With no address but 127.0.0.1, glibc's AI_ADDRCONFIG resolves no name at all.
ip address add 127.0.0.2/8 dev lo
hostname localhost

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
mkdir "$state"/{controller,node}
touch "$state"/gpu{0,1}
echo "Name=gpu File=$state/gpu[0-1]" > "$state/gres.conf"
# Only this namespace sees the mount. SLURM_CONF would not do: Snakemake's plugin hides it from srun.
mount --bind "$state" /etc/slurm
unset SLURM_CONF
export SPLATAR_TEST_SLURM=$state
cat > "$state/slurm.conf" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
MessageTimeout=60
MinJobAge=3600
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
END

mungekey --create --keyfile="$state/munge.key"
munged --force --key-file="$state/munge.key" --socket="$state/munge.socket" --pid-file="$state/munged.pid" \
    --log-file="$state/munged.log" --seed-file="$state/munged.seed"
slurmctld
slurmd
for _ in {1..60}; do
    if [ "$(sinfo --noheader --format=%T)" = idle ]; then
        "$@"
        exit
    fi
    sleep 1
done
tail "$state"/*.log >&2
exit 1
