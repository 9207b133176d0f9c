"""The loop as a DBOS workflow on SQLite."""

import asyncio

from dbos import DBOS

import agent

DBOS(config={"name": "reader", "log_level": "ERROR", "system_database_url": f"sqlite:///{agent.STORE}/dbos.sqlite"})
ask_model = DBOS.step()(agent.ask_model)
run_call = DBOS.step()(agent.run_call)


@DBOS.workflow()
async def take_turn(_name: str) -> str:
    history = [agent.OPENING]
    while True:
        history.append(await ask_model(history))
        if "tool_calls" not in history[-1]:
            return history[-1]["content"]
        history.append(await run_call(history[-1]))


async def main() -> None:
    DBOS.launch()
    await agent.serve(take_turn)


asyncio.run(main())
