shard=$(($1 + SLURM_ARRAY_TASK_ID))
saved=$logs/saved-$SLURM_JOB_ID
rm -f "$saved"
"${run[@]}" --shard "$shard/$shards" --touch-if-saved "$saved" &
child=$!

seconds_left() {
  unset "${!SQUEUE_@}"
  squeue --noheader --jobs "$SLURM_JOB_ID" --states RUNNING --format '%A %L' |
    awk -v job="$SLURM_JOB_ID" '$1 == job {
      n = split($2, part, /[-:]/)
      print part[n] + 60 * part[n - 1] + (n > 2 ? 3600 * part[n - 2] : 0) + (n > 3 ? 86400 * part[1] : 0)
    }'
}

# The warning can come a minute early, which may be all of a short job. So work on until the limit is really near.
warned() {
  requeue=yes
  local left
  left=$(seconds_left)
  (
    sleep $((${left:-0} > 15 && ${left:-0} < 150 ? left - 15 : 0))
    kill -USR1 "$child"
  ) &
}
trap warned USR1
trap 'requeue=; kill -TERM "$child"' TERM

# A trap ends a wait early, so wait until the run is really gone, then ask for its status.
while kill -0 "$child" 2>/dev/null; do wait "$child"; done
wait "$child"
status=$?
rm "$saved" 2>/dev/null && got_on=yes
if [[ $status == 75 && -n ${requeue:-} ]]; then
  if [[ -n ${got_on:-} ]]; then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
  else
    echo "no trial finished within the time limit, so this task is not requeued; submit again with a longer --time" >&2
  fi
fi
exit "$status"
