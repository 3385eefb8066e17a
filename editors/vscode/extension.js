// Starts `drywarp debug --dap`, which does all the work.
const vscode = require("vscode");

exports.activate = (context) => {
  const command = () => vscode.workspace.getConfiguration("drywarp").get("command");
  const forOpenFile = {type: "drywarp", request: "launch", name: "Debug kernels", program: "${file}", cwd: "${fileDirname}"};
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("drywarp", {
      createDebugAdapterDescriptor: () => new vscode.DebugAdapterExecutable(command(), ["debug", "--dap"]),
    }),
    vscode.debug.registerDebugConfigurationProvider("drywarp", {
      resolveDebugConfiguration: (_folder, given) => (given.request ? given : forOpenFile),
    }),
  );
};
