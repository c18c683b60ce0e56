import { randomUUID } from "node:crypto";
import { Api, type CallOptions, camel, type KeyOptions } from "./api.js";
import { type NetworkActivity, type NetworkOptions, networkOf } from "./network.js";
import { type PublicKey, type Receipt, receiptOf } from "./receipt.js";
import { Sandbox } from "./sandbox.js";
import { type ClientOptions, Transport } from "./transport.js";
import type { OnExpiry } from "./wire.js";

export interface CreateOptions extends KeyOptions {
  /** One of the fleet's `classes`. Default: the class `default`. */
  class?: string | undefined;
  /** Fails at once if no host is ready, instead of waiting for one to boot. */
  warmOnly?: boolean | undefined;
  /** Default: the fleet's. */
  lifetimeSeconds?: number | undefined;
  /** Default: the fleet's. */
  onExpiry?: OnExpiry | undefined;
}

/** The sandboxes of one token's owner. */
export class Onehost {
  readonly url: string;
  readonly #api: Api;

  constructor(options: ClientOptions = {}) {
    const transport = new Transport(options);
    this.url = transport.url;
    this.#api = new Api(transport);
  }

  async create(options: CreateOptions = {}): Promise<Sandbox> {
    const sandbox = await this.#api.json("POST /v1/sandboxes", {
      json: {
        class: options.class,
        warm_only: options.warmOnly,
        lifetime_seconds: options.lifetimeSeconds,
        on_expiry: options.onExpiry,
      },
      idempotencyKey: options.idempotencyKey ?? randomUUID(),
      pace: "slow",
      signal: options.signal,
    });
    return new Sandbox(this.#api, sandbox);
  }

  /** Those that are not deleted, oldest first. */
  async list({ signal }: CallOptions = {}): Promise<Sandbox[]> {
    const { sandboxes } = await this.#api.json("GET /v1/sandboxes", { signal });
    return sandboxes.map((sandbox) => new Sandbox(this.#api, sandbox));
  }

  async get(id: string, { signal }: CallOptions = {}): Promise<Sandbox> {
    return new Sandbox(this.#api, await this.#api.json("GET /v1/sandboxes/{id}", { ids: { id }, signal }));
  }

  /** What a sandbox, deleted or not, reached and was refused. The logs behind it can be a minute or so late. */
  network(id: string, options: NetworkOptions = {}): Promise<NetworkActivity> {
    return networkOf(this.#api, id, options);
  }

  /** The signed statement of a sandbox's isolation, deleted or not. The client does not verify its signature. */
  receipt(id: string, options: CallOptions = {}): Promise<Receipt> {
    return receiptOf(this.#api, id, options);
  }

  /** The fleet's key, with which `onehost verify` checks a receipt. */
  async publicKey({ signal }: CallOptions = {}): Promise<PublicKey> {
    return camel(await this.#api.json("GET /v1/public-key", { signal }));
  }
}
