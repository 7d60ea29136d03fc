/* A batch script's own incident is of a job without ranks. */
showVerdict();
if (job.focus) showFocus();
byId("ranks").hidden = !job.size;
byId("stacks").hidden = !job.groups.length;
if (job.size) showGrid();
showTree();
showLog();
