vim.lsp.config("md2-actions", {
  cmd = { "md2-actions", "lsp" },
  root_markers = { "md2-actions.json", "md2.config.json" },
  workspace_required = true,
})
vim.lsp.enable("md2-actions")
