"""One request to a language model, through pydantic-ai."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from store.program import Code, ProgramError, needs_extra

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.models import Model, ModelRequestParameters


def model_name(model: "str | Model") -> str:
    """Return the model's name as PROVIDER:NAME.

    A wrong name or a missing key raises here, before a run's first step.
    """
    with needs_extra("model"):
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.models import infer_model

    name = model if isinstance(model, str) else f"{model.system}:{model.model_name}"
    try:
        infer_model(model)
    except (UserError, ImportError) as error:
        raise ProgramError(Code.INVALID, f"Cannot use the model '{name}': {error}") from None
    return name


def ask_the_model(
    model: "str | Model",
    messages: "Sequence[ModelMessage]",
    parameters: "ModelRequestParameters | None",
    max_tokens: int,
    seconds: float,
) -> "ModelResponse":
    """Send one request to the model.

    A failure raises `ProgramError`, with a lower-case message that can go inside a sentence.
    """
    from pydantic_ai.direct import model_request
    from pydantic_ai.models import infer_model

    async def request() -> "ModelResponse":
        async with asyncio.timeout(seconds), infer_model(model) as opened:
            return await model_request(
                opened,
                messages,
                model_settings={"max_tokens": max_tokens},
                model_request_parameters=parameters,
                instrument=False,
            )

    try:
        with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop running
            return thread.submit(asyncio.run, request()).result()
    except TimeoutError:
        raise ProgramError(Code.ACTION_FAILED, f"it gave no answer in {seconds:g} s") from None
    except Exception as error:  # its text is left out, because a server may echo the key
        status = getattr(error, "status_code", None)
        cause = f"HTTP status {status}" if status else type(error).__name__
        raise ProgramError(Code.ACTION_FAILED, f"the request failed: {cause}") from None
