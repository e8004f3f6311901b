//! Registers the MCP server with an agent.
