"""A onehost sandbox as a backend of deepagents."""

from deepagents.backends.protocol import (
    ExecuteResponse,
    FileDownloadResponse,
    FileOperationError,
    FileUploadResponse,
)
from deepagents.backends.sandbox import BaseSandbox

from . import ApiError, Sandbox

# The API's longest time limit, which stands for a timeout of 0.
NO_TIMEOUT_SECONDS = 7 * 24 * 3600
BY_ERRNO: dict[str | None, FileOperationError] = {
    "ENOENT": "file_not_found",
    "EACCES": "permission_denied",
    "EISDIR": "is_directory",
}


def file_error(error: ApiError) -> str:
    """An error about one file goes to the agent. One about the sandbox or the token is raised."""
    if known := BY_ERRNO.get(error.errno):
        return known
    if error.code == "too_large":
        return str(error)
    if error.errno or error.code == "invalid_request":
        return "invalid_path"
    raise error


class OnehostBackend(BaseSandbox):
    """The caller creates the sandbox, and deletes it."""

    def __init__(
        self, sandbox: Sandbox, *, user: str = "user", timeout: int = 300
    ) -> None:
        """`user` runs the commands and reads the files. `timeout` is a command's seconds, unless the agent gives its own."""
        self.sandbox, self.user, self.timeout = sandbox, user, timeout

    @property
    def id(self) -> str:
        return self.sandbox.id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        seconds = (self.timeout if timeout is None else timeout) or NO_TIMEOUT_SECONDS
        # As input, a script may be longer than one argument can be. Its two streams are joined, to keep their order.
        shell = ["bash", "-c", 'exec 2>&1; eval "$(cat)"']
        ran = self.sandbox.exec(
            shell, stdin=command, user=self.user, timeout_seconds=seconds
        )
        output = ran.stdout + ran.stderr
        if ran.state == "timed_out":
            output += f"\nThe command was stopped after {seconds} seconds."
        return ExecuteResponse(output, ran.exit_code, ran.truncated)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        if not path.startswith("/"):
            return FileUploadResponse(path, error="invalid_path")
        try:
            self.sandbox.files.write(path, content, user=self.user)
        except ApiError as error:
            return FileUploadResponse(path, error=file_error(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not path.startswith("/"):
            return FileDownloadResponse(path, error="invalid_path")
        try:
            return FileDownloadResponse(
                path, self.sandbox.files.read(path, user=self.user)
            )
        except ApiError as error:
            return FileDownloadResponse(path, error=file_error(error))
