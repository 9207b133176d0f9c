"""The loop as a LangGraph graph that checkpoints each step to SQLite before the next."""

import asyncio
import operator
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph

import agent


class Turn(TypedDict):
    history: Annotated[list[agent.Message], operator.add]


async def ask(turn: Turn) -> Turn:
    return Turn(history=[await agent.ask_model(turn["history"])])


async def call(turn: Turn) -> Turn:
    return Turn(history=[await agent.run_call(turn["history"][-1])])


def after_asking(turn: Turn) -> str:
    return "call" if "tool_calls" in turn["history"][-1] else END


async def main() -> None:
    plan = StateGraph(Turn).add_node(ask).add_node(call)
    plan.add_edge(START, "ask").add_conditional_edges("ask", after_asking).add_edge("call", "ask")
    async with AsyncSqliteSaver.from_conn_string(f"{agent.STORE}/checkpoints.sqlite") as checkpoints:
        graph = plan.compile(checkpointer=checkpoints)

        async def take_turn(name: str) -> str:
            settings = {"recursion_limit": 1_000_000, "configurable": {"thread_id": name}}
            ended = await graph.ainvoke(Turn(history=[agent.OPENING]), settings, durability="sync")
            return ended["history"][-1]["content"]

        await agent.serve(take_turn)


asyncio.run(main())
