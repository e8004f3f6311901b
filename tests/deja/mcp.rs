//! `deja mcp`.
