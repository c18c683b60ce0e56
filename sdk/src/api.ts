/** Calls that the compiler holds to the OpenAPI document, through the types in wire.ts. */

import { UsageError } from "./errors.js";
import { type Call, readJson, type Transport } from "./transport.js";
import type { Operations } from "./wire.js";

export interface CallOptions {
  /** Ends the call, not what it started in the sandbox. The call throws the signal's reason. */
  signal?: AbortSignal | undefined;
}

export interface KeyOptions extends CallOptions {
  /** Calls with the same key have one effect between them. Default: a new key for each call, kept for its retries. */
  idempotencyKey?: string | undefined;
}

type Route = keyof Operations;
type Request<R extends Route> = Omit<Operations[R], "reply"> & Omit<Call, "method" | "path" | "query" | "json">;

type CamelName<Name> = Name extends `${infer Head}_${infer Tail}` ? `${Head}${Capitalize<CamelName<Tail>>}` : Name;
export type Camel<T> = { [Name in keyof T as CamelName<Name>]: T[Name] };

export function camel<T extends object>(wire: T): Camel<T> {
  const renamed = (name: string) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(wire).map(([name, value]) => [renamed(name), value])) as Camel<T>;
}

export class Api {
  readonly #transport: Transport;
  /** How long a poll may ask the server to wait. */
  readonly waitSeconds: number;

  constructor(transport: Transport) {
    this.#transport = transport;
    this.waitSeconds = Math.max(1, Math.min(25, Math.floor(transport.requestTimeoutMs / 4000)));
  }

  json<R extends Route>(route: R, request: Request<R>): Promise<Operations[R]["reply"]> {
    return this.stream(route, request, readJson) as Promise<Operations[R]["reply"]>;
  }

  async stream<R extends Route, T>(
    route: R,
    request: Request<R>,
    read: (body: AsyncIterable<Uint8Array>) => Promise<T>,
  ): Promise<T> {
    const [method = "", template = ""] = route.split(" ");
    const path = template.replace(/\{(\w+)\}/g, (_, name: string) => {
      const id = (request as { ids?: Record<string, unknown> }).ids?.[name];
      // Even when it is escaped, `..` would lead to another route.
      if (typeof id !== "string" || !/^[\w-]+$/.test(id)) throw new UsageError(`${JSON.stringify(id)} is not an id`);
      return id;
    });
    return this.#transport.send({ ...request, method, path } as Call, read);
  }
}
