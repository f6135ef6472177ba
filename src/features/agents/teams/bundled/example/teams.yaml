feature:
  description: Study the code, make a change on a branch, and review it
  workspaceMode: worktree # or shared, to work in the project itself
  maxConcurrency: 2
  cleanupWorktree: false
  members: [scout, builder, reviewer]
