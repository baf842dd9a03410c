// The values that _script.py gives to the scripts.

export const ROLES: Set<string>; // that a target may have
export const MADE_UP: RegExp; // matches an id that a framework has generated
export const MARK: string; // begins each message of the recorder
