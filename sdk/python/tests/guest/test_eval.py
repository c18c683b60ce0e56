"""A whole eval with a mock model, on a host of its own."""

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import python

from onehost import Onehost

CODE = "import getpass; print(getpass.getuser(), int(open('n.txt').read()) * 7)"


def answer(messages, *_):
    if messages[-1].role == "tool":
        output = ModelOutput.from_content("mockllm/model", messages[-1].text)
    else:
        output = ModelOutput.for_tool_call("mockllm/model", "python", {"code": CODE})
    output.usage = ModelUsage()
    return output


def test_an_eval_uses_python_and_records_the_audit(tmp_path):
    task = inspect_ai.Task(
        dataset=[Sample("Multiply.", target="user 42", files={"n.txt": "6"})],
        solver=[use_tools(python()), generate()],
        scorer=includes(),
        sandbox="onehost",
    )
    model = get_model("mockllm/model", custom_outputs=answer)
    [log] = inspect_ai.eval(task, model=model, log_dir=str(tmp_path), display="none")
    assert log.status == "success", log.error

    [sample] = inspect_ai.log.read_eval_log(log.location).samples
    assert sample.scores["includes"].value == "C", sample.output.completion
    [audit] = [
        it.data for it in sample.events if getattr(it, "source", "") == "onehost"
    ]
    assert (audit["verdict"], audit["findings"]) == ("pass", [])
    assert "one-container" in audit["checks"]
    assert sample.store["onehost:audit"] == audit
    with Onehost() as client:
        assert client.get(audit["sandbox"]).info.state in ("deleting", "deleted")
