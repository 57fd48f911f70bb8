#!/usr/bin/env bash
# Throw-away one-node Slurm cluster for integration tests (Debian 12, root).
#   slurm.sh start [DIR]       prints "export SLURM_STATE=DIR"
#   slurm.sh run DIR CMD...    runs CMD where sbatch, squeue and sacct reach the cluster
#   slurm.sh stop DIR
# slurmdbd and srun listen on every interface, so the cluster gets a network
# namespace that has only a loopback device; that is why clients need "run".
# Jobs are killed when they pass their memory. The partition "brief" allows 5 minutes.
# ACCOUNTING=0 leaves out slurmdbd and its database (no sacct).
set -euo pipefail
source "$(dirname "$0")/common.sh"
cmd=${1:?usage: $0 start [DIR] | run DIR CMD... | stop DIR}
[[ $cmd == start ]] || : "${2:?DIR is required}"
dir=$(realpath -m "${2:-$(mktemp -d)}")
ns=slurm-$(cksum <<<"$dir" | cut -d' ' -f1)
conf=$dir/slurm.conf
# DIR is mounted over /etc/slurm, visibly to these processes only. $SLURM_CONF would
# not do: a job's environment may lack it.
enter=(nsenter --net="/run/netns/$ns" unshare --mount sh -c 'mount --bind "$0" /etc/slurm && exec "$@"' "$dir")

inside() { "${enter[@]}" "$@"; }
node_up() { [[ $(inside sinfo -h -o %t) =~ ^(idle|mix|alloc)$ ]]; }
no_jobs() { [[ -z $(inside squeue -h) ]]; }

stop() {
    [[ -e /run/netns/$ns ]] || return 0
    if alive slurmctld; then inside scancel --partition=main || true; retry no_jobs || true; fi
    for name in slurmd slurmctld slurmdbd mariadbd munged; do
        if alive $name; then kill "$(cat "$dir/$name.pid")"; retry gone $name; fi
    done
    ip netns delete "$ns"
}

start() {
    local host auth="socket=$dir/munge.sock"
    host=$(hostname -s)
    install -d -m 755 "$dir" "$dir/ctld" "$dir/spool"
    ip netns add "$ns"
    inside ip link set lo up
    inside ip address add 127.0.0.2/8 dev lo # getaddrinfo(AI_ADDRCONFIG) ignores 127.0.0.1
    [[ -e $dir/munge.key ]] || mungekey --create --keyfile="$dir/munge.key"
    daemon munged munged -F --force --key-file="$dir/munge.key" --socket="$dir/munge.sock" \
        --pid-file="$dir/munged.own-pid" --seed-file="$dir/munge.seed"
    retry munge -n -S "$dir/munge.sock"
    cat >"$conf" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=$auth
StateSaveLocation=$dir/ctld
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.own-pid
SlurmdPidFile=$dir/slurmd.own-pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=brief Nodes=ALL MaxTime=5 State=UP
CONF
    if [[ ${ACCOUNTING:-1} == 1 ]]; then
        [[ -d $dir/db ]] || mariadb-install-db --no-defaults --user=root --datadir="$dir/db" \
            --skip-test-db >"$dir/db-install.log" 2>&1
        daemon mariadbd mariadbd --no-defaults --user=root --datadir="$dir/db" --socket="$dir/db.sock" \
            --bind-address=127.0.0.1 --innodb-flush-log-at-trx-commit=0
        retry mariadb --no-defaults -S "$dir/db.sock" -e \
            "GRANT ALL ON slurm_acct_db.* TO slurm@localhost IDENTIFIED BY 'slurm'"
        install -m 600 /dev/stdin "$dir/slurmdbd.conf" <<CONF
DbdHost=localhost
SlurmUser=root
AuthInfo=$auth
PidFile=$dir/slurmdbd.own-pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=slurm
StoragePass=slurm
CONF
        cat >>"$conf" <<CONF
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass=$dir/munge.sock
CONF
        daemon slurmdbd slurmdbd -D
        retry inside sacctmgr -n list cluster
    fi
    daemon slurmctld slurmctld -D -c
    daemon slurmd slurmd -D -c
    retry node_up
}

case $cmd in
start)
    apt_install slurmctld slurmd slurm-client munge iproute2 >&2
    [[ ${ACCOUNTING:-1} != 1 ]] || apt_install slurmdbd mariadb-server >&2
    if ! alive slurmd; then stop; trap stop EXIT; start >&2; trap - EXIT; fi
    printf 'export SLURM_STATE=%q\n' "$dir"
    ;;
run) exec "${enter[@]}" "${@:3}" ;;
stop) stop ;;
*) echo "unknown command: $cmd" >&2; exit 2 ;;
esac
