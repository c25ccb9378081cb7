// Buttons and text boxes, as VS Code's own behave.

import type { ComponentChildren, TextareaHTMLAttributes, VNode } from "preact";
import { useState } from "preact/hooks";

interface ButtonProps {
  children: ComponentChildren;
  onPress: () => unknown;
  look?: "primary" | "secondary" | "link";
  disabled?: boolean;
  title?: string;
}

export function Button({ children, onPress, look = "secondary", disabled, title }: ButtonProps): VNode {
  // The second click of a double click would land on whatever has moved under the pointer, such as the next approval.
  const press = ({ detail }: MouseEvent): unknown => detail <= 1 && onPress();
  return (
    <button type="button" class={look} disabled={disabled} title={title} onClick={press}>
      {children}
    </button>
  );
}

type TextBoxProps = Pick<TextareaHTMLAttributes, "id" | "placeholder" | "onKeyDown" | "aria-label" | "aria-invalid" | "aria-describedby"> & {
  value: string;
  onChange: (text: string) => void;
};

/** It grows with its lines. */
export function TextBox({ onChange, ...props }: TextBoxProps): VNode {
  return <textarea rows={1} {...props} onInput={({ currentTarget }) => onChange(currentTarget.value)} />;
}

export interface Task {
  isBusy: boolean;
  error: string | undefined;
  /** Returns whether the work succeeded. */
  run(work: () => Promise<unknown>): Promise<boolean>;
}

/** Work that a person has asked for, whose refusal is shown where they asked. */
export function useTask(): Task {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  const run = async (work: () => Promise<unknown>): Promise<boolean> => {
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
      return true;
    } catch (error) {
      setState({ isBusy: false, error: (error as Error).message });
      return false;
    }
  };
  return { isBusy: state.isBusy, error: state.error, run };
}

export function Problem({ text, id }: { text: string | null | undefined; id?: string }): VNode | null {
  return text ? <p class="problem" role="alert" id={id}>{text}</p> : null;
}
