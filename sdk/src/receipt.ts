/** The signed statement of one sandbox's isolation. Nothing here verifies its signature. */

import { type Api, type CallOptions, type Camel, camel } from "./api.js";
import { ProtocolError } from "./errors.js";
import type { NetworkDestination } from "./network.js";
import type * as wire from "./wire.js";

export type Envelope = wire.Receipt;
export type PublicKey = Camel<wire.PublicKey>;

/** What the envelope says. The client does not verify its signature; `onehost verify` does. */
export interface Receipt {
  /** As it came. Saved as JSON, it is what `onehost verify FILE --key PEM` takes. */
  envelope: Envelope;
  signer: Signer;
  verdict: "pass" | "fail" | "unknown";
  sandbox: string;
  owner: string | null;
  class: string;
  createdAt: string;
  deletedAt: string | null;
  instanceId: string;
  /** Whether the ledger and the owner tag give the instance to this sandbox and to no other. */
  oneOwner: boolean;
  /** `null` if the ledger has no history of it. */
  host: ReceiptHost | null;
  /** Every incident, gap and waived failure of its host, or of the fleet while it lived. */
  findings: ReceiptFinding[];
  /** `null` in a fleet that keeps no record of names. */
  network: { destinations: NetworkDestination[]; gaps: string[] } | null;
  /** What a receipt does not show. */
  limits: string[];
}

/** Who made a receipt, where and when, by its own word. */
export interface Signer {
  collector: string;
  fleet: string | null;
  account: string | null;
  region: string | null;
  onehostVersion: string;
  signedAt: string;
  /** In PEM. A forgery names its own key too, so verify with one that you already trust. */
  publicKey: string;
}

export interface ReceiptHost {
  instanceType: string;
  image: string;
  sandboxImage: string;
  launchedAt: string;
  admittedAt: string | null;
  /** How many audits it passed, its admission included. */
  audits: number;
  /** How many of those were made while it had the sandbox. */
  auditsInUse: number;
  lastAuditAt: string | null;
  /** How long it could run between two audits before that is a gap. */
  allowedMinutes: number;
  checks: string[];
  blastRadius: BlastRadius | null;
  terminatedAt: string | null;
  /** `null` until it is terminated, or if its disk is not on record. */
  diskDeleted: boolean | null;
}

export interface BlastRadius {
  /** How many other sandboxes root on a host could reach. */
  otherSandboxes: number;
  /** The kinds of path from a container. */
  container: string[];
  /** The kinds of path as root on a host. */
  hostRoot: string[];
  isComplete: boolean;
}

export interface ReceiptFinding {
  status: string;
  kind: string;
  check: string | null;
  of: "host" | "fleet";
  beganAt: string;
  endedAt: string | null;
}

const PREDICATE_TYPE = "urn:onehost:receipt:v1";

function camelIfObject(_name: string, value: unknown): unknown {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? camel(value) : value;
}

function statementIn({ payload }: Envelope) {
  try {
    return JSON.parse(Buffer.from(payload, "base64").toString(), camelIfObject);
  } catch {
    return undefined;
  }
}

export async function receiptOf(api: Api, id: string, { signal }: CallOptions): Promise<Receipt> {
  const envelope = await api.json("GET /v1/sandboxes/{id}/receipt", { ids: { id }, signal });
  const { predicateType, predicate } = statementIn(envelope) ?? {};
  if (predicateType !== PREDICATE_TYPE || !predicate?.content?.verdict || !predicate.signer) {
    throw new ProtocolError("the answer holds no receipt that this client can read");
  }
  return { ...predicate.content, signer: predicate.signer, envelope };
}
