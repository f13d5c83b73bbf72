"""The recipes of the `outputs` task: an application, and a file of its outputs."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from clingate.core.errors import InputError
from clingate.core.record import ConfigModel, Text
from clingate.core.scenario import SettingError, Settings, System, validated_settings
from clingate.io.folders import locate
from clingate.io.table import Table
from clingate.measure.task import Progress
from clingate.store.containment import log_traceback
from clingate.store.fingerprint import fingerprint
from clingate.store.runs import Store
from clingate.text.outputs.calls import Failure, Limits, call_all
from clingate.text.outputs.data import Inputs, ItemFile, as_json, ids_in, read_texts, texts
from clingate.text.outputs.endpoint import poster, require_address
from clingate.text.outputs.kind import Kind
from clingate.text.outputs.kinds import KINDS
from clingate.text.outputs.run import Output, Producer

_ECHO_WORDS = 5


class _FunctionSettings(Limits):
    output: Text | None = None


class _EndpointSettings(_FunctionSettings):
    url: str
    key_variable: str | None = None


class _FileSettings(ConfigModel):
    file: str
    output: Text
    id: Text | None = None
    sheet: Text | None = None
    labels: str | None = None


def application(
    target: Callable[[dict[str, str]], object] | str, *, version: str | None = None, **settings: Any
) -> System:
    """Make an application a system of an `outputs` scenario, or the `output` of `check_outputs`.

    Parameters
    ----------
    target
        A function, plain or async, of a dict with an item's `id` and its columns but the reference. Or the
        address to which that dict is posted as JSON. It gives text, a list or an object.
    version
        A function may depend on anything, so it is called afresh in every evaluation unless it has a version.
        Change that when its behaviour changes. An endpoint is always called afresh.
    **settings
        `concurrency`, `timeout` and `retries`; the key of an object that holds the `output`; and for an
        endpoint `key_variable`, the environment variable with its bearer token. A scenario can override them.

    Examples
    --------
    >>> coder = clingate.application(lambda item: ["E11.9"] if "diabetes" in item["note"] else [])
    >>> served = clingate.application("http://127.0.0.1:8000/answer", concurrency=16, output="text")
    """
    if isinstance(target, str):
        if version is not None:
            raise InputError(
                "`version` is for a function. An endpoint can change unseen, so it is always called."
            )
        given = _endpoint_settings({"url": target, **settings})
        return System(Producer(_from_endpoint), given, check=_endpoint_settings, stored=False)
    if not callable(target) or isinstance(target, type):
        raise InputError("clingate.application takes a function of an item, or an HTTP address.")
    # Taken now, as an object may change while it answers.
    key = None if version is None else fingerprint(target, version)
    check = partial(validated_settings, _FunctionSettings)
    return System(
        Producer(partial(_from_function, target, key)), check(settings), check=check, stored=bool(key)
    )


def _endpoint_settings(settings: Settings) -> Settings:
    checked = validated_settings(_EndpointSettings, settings)
    try:
        require_address(checked["url"])
    except InputError as error:
        raise SettingError("url", str(error)) from None
    return checked


def _from_endpoint(
    inputs: Inputs, progress: Progress, url: str, key_variable: str | None, **settings: Any
) -> list[Output]:
    post = poster(url, key_variable, settings["timeout"], inputs.access)
    return _from_function(post, None, inputs, progress, **settings)


def _from_function(
    function: Callable[[Any], object],
    _key: str | None,
    /,
    inputs: Inputs,
    progress: Progress,
    output: str | None,
    **limits: Any,
) -> list[Output]:
    store, places = inputs.access.store or Store(), set[str]()
    results = call_all(
        function,
        items := inputs.fields(),
        Limits(**limits),
        lambda error: places.add(log_traceback(store, error)),
        progress,
    )
    for place in places:
        progress(f"a call failed. {place}")
    outputs = (_output(result, output, KINDS[inputs.spec.kind]) for result in results)
    return [one._replace(echoed=_echoed(item, one.text)) for item, one in zip(items, outputs, strict=True)]


def _echoed(item: dict[str, str], output: str) -> str:
    """Find the longest of an item's texts that an output repeats. A few words could be the answer itself."""
    repeated = (text for text in item.values() if text in output and len(text.split()) >= _ECHO_WORDS)
    return max(repeated, key=len, default="")


def _output(result: object, key: str | None, kind: Kind) -> Output:
    """Take the output from what an application returned."""
    if isinstance(result, Failure):
        return Output(status=result.reason)
    try:
        value = json.loads(returned := as_json(result))
    except (TypeError, ValueError):
        return Output(status=f"the application returned a {type(result).__name__}, which is not JSON or text")
    if key is not None or (isinstance(value, dict) and not kind.structured):
        present = [
            name
            for name in ([key] if key else kind.output_names)
            if isinstance(value, dict) and name in value
        ]
        if len(present) != 1:
            wanted = f"the key '{key}'" if key else "one key 'output' or 'answer' (name another as `output`)"
            return Output(status=f"the application returned no object with {wanted}")
        value = value[present[0]]
    # NaN is the only value that differs from itself.
    text = "" if value is None or value != value else value if isinstance(value, str) else as_json(value)
    return Output(text, returned=returned)


def outputs(
    file: str | os.PathLike[str],
    *,
    output: str = "output",
    id: str | None = None,
    sheet: str | None = None,
    labels: str | os.PathLike[str] | None = None,
) -> System:
    """Make a file of outputs a system of an `outputs` scenario. An item that it lacks is not scored.

    Parameters
    ----------
    file : A table in any format. A relative path starts from the suite's root.
    output : The column of outputs.
    id : The column by which they are joined to the items, if it is not named as the items' own is.
    sheet : The sheet of a workbook.
    labels : For notes: the file that `clingate check outputs --review` drew, with people's labels.

    Examples
    --------
    >>> coder = clingate.outputs("runs/coder-v2.jsonl", output="codes")
    """
    if not isinstance(file, str | os.PathLike):
        raise InputError("clingate.outputs takes a path. Gate a DataFrame with clingate.check_outputs.")
    check = partial(validated_settings, _FileSettings)
    settings = {"file": os.fspath(file), "output": output, "id": id, "sheet": sheet}
    settings["labels"] = None if labels is None else os.fspath(labels)
    return System(Producer(_from_file), check(settings), check=check, stored=False)


def _from_file(
    inputs: Inputs, _progress: Progress, file: str, output: str, id: str | None, sheet: str | None
) -> list[Output]:
    if inputs.spec.id is None:
        raise InputError("A file of outputs is joined to the items by id. Name their `id` under `data`.")
    id = id or inputs.spec.id
    return joined(inputs, read_texts(locate(file, inputs.root), [id, output], sheet), id, output)


def joined(inputs: Inputs, table: Table, id: str, output: str) -> list[Output]:
    """Find each item's output in another table."""
    rows = pd.Index(ids_in(table, id)).get_indexer(pd.Index(inputs.items["id"]))
    if (rows < 0).all():
        raise table.column(id).error("no id is that of an item. Check the column, and any leading zeros.")
    given = outputs_in(table, output, inputs.spec)
    return [given[row] if row >= 0 else Output(status="the file has no row for the item") for row in rows]


def outputs_in(table: Table, output: str, spec: ItemFile) -> list[Output]:
    """Read each row's output, with whatever its kind reads beside it."""
    layout = KINDS[spec.kind].layout
    beside = layout.beside(spec, table) if layout else [""] * len(table)
    return [Output(text, returned=rest) for text, rest in zip(texts(table, output), beside, strict=True)]
