"""An MCP server behind the official SDK's own OAuth server, which checks PKCE. Its user agrees at once."""
import secrets
import sys
import time

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, AuthorizationParams, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull as Client
from mcp.shared.auth import OAuthToken

PORT = int(sys.argv[1])
clients: dict[str, Client] = {}
codes: dict[str, AuthorizationCode] = {}
access: dict[str, AccessToken] = {}
refresh: dict[str, RefreshToken] = {}


def issue(client: Client) -> OAuthToken:
    token, renewal = secrets.token_hex(16), secrets.token_hex(16)
    access[token] = AccessToken(token=token, client_id=client.client_id, scopes=["tea"])
    refresh[renewal] = RefreshToken(token=renewal, client_id=client.client_id, scopes=["tea"])
    return OAuthToken(access_token=token, refresh_token=renewal, expires_in=3600, scope="tea")


class Provider:
    async def get_client(self, client_id: str) -> Client | None:
        return clients.get(client_id)

    async def register_client(self, client: Client) -> None:
        clients[client.client_id] = client

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        code = secrets.token_hex(16)
        given = params.model_dump(exclude={"state", "scopes"})
        codes[code] = AuthorizationCode(code=code, scopes=["tea"], expires_at=time.time() + 300, client_id=client.client_id, **given)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client: Client, code: str) -> AuthorizationCode | None:
        return codes.pop(code, None)

    async def exchange_authorization_code(self, client: Client, code: AuthorizationCode) -> OAuthToken:
        return issue(client)

    async def load_refresh_token(self, client: Client, token: str) -> RefreshToken | None:
        return refresh.pop(token, None)

    async def exchange_refresh_token(self, client: Client, token: RefreshToken, scopes: list[str]) -> OAuthToken:
        return issue(client)

    async def load_access_token(self, token: str) -> AccessToken | None:
        return access.get(token)


settings = AuthSettings(
    issuer_url=f"http://127.0.0.1:{PORT}",
    resource_server_url=f"http://127.0.0.1:{PORT}/mcp",
    required_scopes=["tea"],
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["tea"], default_scopes=["tea"]),
)
server = MCPServer("locked", auth=settings, auth_server_provider=Provider())


@server.tool()
def token() -> str:
    """Show the caller's token."""
    return get_access_token().token


@server.tool()
def revoke(for_good: bool) -> str:
    """Revoke the access tokens, and for good the refresh tokens too."""
    access.clear()
    if for_good:
        refresh.clear()
    return "revoked"


server.run("streamable-http", host="127.0.0.1", port=PORT)
