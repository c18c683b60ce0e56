//! Work in a real sandbox: by Run Command from the command line, and on a manager's own connection from the clients.

mod agent;
mod commands;
