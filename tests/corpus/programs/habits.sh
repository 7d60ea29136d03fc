#!/bin/bash
# A healthy job, all of it recorded, in which many commands fail or are killed as a matter of course.
#SBATCH --nodes=3
#SBATCH --export=ALL,LD_PRELOAD=/opt/afterlog/lib/libafterlog-preload.so
grep -q gpu /etc/hosts || true
/usr/bin/python3 -c 'import sweep_kernels' 2>/dev/null || echo 'no fast kernels'
yes | head -n 1 >/dev/null
timeout 0.2 sleep 5
while sleep 5; do uptime; done &
monitor=$!
srun --overlap --nodes=1 --ntasks=1 sleep 100 &
monitor_step=$!
timeout 100 srun --overlap --mpi=pmix ./heat-openmpi healthy
# Status 1 is the good answer.
[ "$1" != looks-for-leftovers ] || srun --overlap pgrep --exact leftover
kill "$monitor" "$monitor_step"
sleep 100 &
exit 0
